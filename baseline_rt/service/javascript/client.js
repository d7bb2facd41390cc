// The JavaScript client of a baseline-rt service. Its types and documentation are in client.d.ts.

const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 3000;
const SILENCE_MS = 10_000;
const NORMAL_CLOSURE = 1000;
const FINAL_CLOSES = [NORMAL_CLOSURE, 1007, 1008, 1011];
const PASSING_FAILURES = ["unreachable", "conflict", "limit", "store"];
const ACK_SILENCE_MS = 5000;
const CLOSE_TIMEOUT_MS = 30_000;
const HEADER_BYTES = 16;
const PROXY_FAILURES = [502, 503, 504];

export class ServiceError extends Error {
  name = "ServiceError";

  constructor(detail, code) {
    super(detail);
    this.code = code;
  }
}

export class Client {
  #root;

  constructor({ url = "http://127.0.0.1:8256", token = null } = {}) {
    this.#root = `${String(url).replace(/\/+$/, "")}/v1`;
    this.token = token;
  }

  async request(method, path, body) {
    const response = await this.#fetch(method, path, body);
    return response.status === 204 ? undefined : response.json().catch(brokenOff);
  }

  status = () => this.request("GET", "/status");
  devices = ({ scan = true } = {}) => this.request("GET", `/devices?scan=${scan}`);
  protocols = () => this.request("GET", "/protocols");

  openStream = (fields, stream) =>
    stream === undefined
      ? this.request("POST", "/streams", fields)
      : this.request("PUT", streamPath(stream), fields);
  streamInfo = (stream) => this.request("GET", streamPath(stream));
  changeStream = (stream, changes) => this.request("PATCH", streamPath(stream), changes);
  closeStream = (stream) => this.request("DELETE", streamPath(stream));
  baselineCloud = (stream) => this.request("GET", `${streamPath(stream)}/baseline`);

  startCalibration = (stream, choice = {}) =>
    this.request("POST", `${streamPath(stream)}/calibration`, choice);
  cancelCalibration = (stream) => this.request("DELETE", `${streamPath(stream)}/calibration`);
  mark = (stream, label, at) =>
    this.request("POST", `${streamPath(stream)}/markers`, {
      label,
      ...(typeof at === "object" ? at : { timestamp: at }),
    });
  events = (stream, after = 0) => this.request("GET", `${streamPath(stream)}/events?after=${after}`);
  setFault = (stream, fault) => this.request("POST", `${streamPath(stream)}/faults`, fault);

  people = () => this.request("GET", "/people");
  history = (person) => this.request("GET", `${personPath(person)}/history`);
  exportPerson = async (person) =>
    (await this.#fetch("GET", `${personPath(person)}/export`)).blob().catch(brokenOff);
  erasePerson = (person) => this.request("DELETE", personPath(person));
  deleteBaseline = (person, id) =>
    this.request("DELETE", `${personPath(person)}/baselines/${encodeURIComponent(id)}`);
  issueToken = (person, expiresInS) =>
    this.request("POST", `${personPath(person)}/tokens`, { expires_in_s: expiresInS });
  tokens = (person) => this.request("GET", `${personPath(person)}/tokens`);
  revokeToken = (person, id) =>
    this.request("DELETE", `${personPath(person)}/tokens/${encodeURIComponent(id)}`);

  async openSender(stream, options = {}) {
    const info = await this.streamInfo(stream);
    if (info.device !== "push") {
      throw new ServiceError("Only a stream of the device `push` takes samples.", "conflict");
    }
    const link = {
      check: () => this.streamInfo(stream),
      open: (query) => this.#socket(`${streamPath(stream)}/samples`, query),
    };
    return Sender.open(link, info, options);
  }

  async follow(stream, onMessage, { types, signal } = {}) {
    const path = stream === null ? "" : streamPath(stream);
    const ledger = new EventLedger();
    let latest;
    let retryMs = FIRST_RETRY_MS;
    const deliver = (message) => {
      [latest, retryMs] = [message, FIRST_RETRY_MS];
      for (const each of ledger.reconcile(message)) onMessage(each);
      const over = message.type === "status" && ["ended", "failed"].includes(message.state);
      return over && stream !== null;
    };

    while (!signal?.aborted) {
      try {
        // A browser hides why a socket was refused, so ask over HTTP first.
        await this.request("GET", path || "/status");
        if (signal?.aborted) return;
        return await this.#listen(path, { types, after: ledger.cursor }, deliver, signal);
      } catch (error) {
        if (signal?.aborted) return;
        if (!["unreachable", "store"].includes(error?.code) || !latest) throw error;
      }
      ledger.loseConnection();
      onMessage(reconnecting(stream, latest.t));
      retryMs = await backOff(retryMs);
    }
  }

  /** One connection. It resolves if `deliver` returns true, or the service closes it in order. */
  #listen(path, query, deliver, signal) {
    const { types } = query;
    const socket = this.#socket(`${path}/ws`, query);
    // With frames or samples asked for, a stream is never silent, so silence means a dead link.
    const isSteady = path && (!types || types.includes("frame") || types.includes("samples"));
    const finished = new AbortController();
    let watchdog;

    return new Promise((resolve, reject) => {
      const options = { signal: finished.signal };
      const lose = () => reject(this.#unreachable());
      const receive = (event) => {
        clearTimeout(watchdog);
        if (isSteady) watchdog = setTimeout(lose, SILENCE_MS);
        try {
          if (deliver(JSON.parse(event.data))) resolve();
        } catch (error) {
          reject(error);
        }
      };
      const close = (event) => (event.code === NORMAL_CLOSURE ? resolve() : lose());
      socket.addEventListener("message", receive, options);
      socket.addEventListener("close", close, options);
      signal?.addEventListener("abort", () => resolve(), options);
    }).finally(() => {
      finished.abort();
      clearTimeout(watchdog);
      hangUp(socket);
    });
  }

  #socket(path, query) {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const protocols = this.token ? ["baseline-rt", encodeURIComponent(this.token)] : [];
    const root = this.#root.replace(/^http/, "ws");
    return new WebSocket(`${root}${path}?${new URLSearchParams(given)}`, protocols);
  }

  async #fetch(method, path, body) {
    if (this.token && !/^[!-~]+$/.test(this.token)) {
      throw new ServiceError("A token is printable ASCII, with no spaces.", "unauthorized");
    }
    const response = await fetch(this.#root + path, {
      method,
      headers: {
        ...(this.token && { Authorization: `Bearer ${this.token}` }),
        ...(body !== undefined && { "Content-Type": "application/json" }),
      },
      body: JSON.stringify(body),
    }).catch(() => {
      throw this.#unreachable();
    });
    if (response.ok) return response;
    const { detail, code } = await response.json().catch(() => ({}));
    if (!code && PROXY_FAILURES.includes(response.status)) throw this.#unreachable();
    throw new ServiceError(
      detail ?? `The service answered HTTP ${response.status}.`,
      code ?? "unknown",
    );
  }

  #unreachable() {
    const { origin } = new URL(this.#root);
    const detail = `No service answers at ${origin}, or it does not allow this page’s origin.`;
    return new ServiceError(detail, "unreachable");
  }
}

class Sender {
  index = 0;
  dropped = 0;
  #link;
  #options;
  #channels;
  #rateHz;
  #held = [];
  #rowsHeld = 0;
  #firstIndex = 0;
  #ack = { next: 0, safe: 0, session: null };
  #ledger = new EventLedger();
  #socket = null;
  #failure = null;

  static async open(link, info, { bufferS = 600, ...options }) {
    const sender = new Sender();
    sender.#link = link;
    sender.#options = { bufferS, ...options };
    [sender.#channels, sender.#rateHz] = [info.channels.length, info.rate_hz];
    await new Promise((connected, failed) => void sender.#run(connected).catch(failed));
    return sender;
  }

  push(samples, timestamp = Date.now() / 1000) {
    if (this.#failure) throw this.#failure;
    const isFlat = typeof samples[0] !== "object";
    const values = isFlat ? samples : samples.flatMap((row) => [...row]);
    const rows = values.length / this.#channels;
    if (!Number.isInteger(rows) || (!isFlat && samples.some((row) => row.length !== this.#channels))) {
      throw new ServiceError(`Expected rows of ${this.#channels} values.`, "invalid_input");
    }
    const message = new DataView(new ArrayBuffer(HEADER_BYTES + 4 * values.length));
    message.setBigUint64(0, BigInt(this.index), true);
    message.setFloat64(8, timestamp - (rows - 1) / this.#rateHz, true);
    values.forEach((value, i) => message.setFloat32(HEADER_BYTES + 4 * i, value ?? NaN, true));
    this.index += rows;
    this.#rowsHeld += rows;
    this.#held.push({ stop: this.index, rows, message });
    this.#socket?.send(message);
    this.#dropWhile(() => this.#rowsHeld > this.#options.bufferS * this.#rateHz);
  }

  skip(count) {
    if (!Number.isSafeInteger(count) || count < 0) {
      throw new ServiceError(`Expected 0 or more lost samples, but got ${count}.`, "invalid_input");
    }
    this.index += count;
  }

  async close() {
    let [next, since] = [this.#ack.next, Date.now()];
    try {
      while (this.#held.at(-1)?.stop > this.#ack.next) {
        if (this.#failure) throw this.#failure;
        if (this.#ack.next !== next) [next, since] = [this.#ack.next, Date.now()];
        if (Date.now() - since > CLOSE_TIMEOUT_MS) {
          const detail = `The last ${this.index - next} samples have not arrived.`;
          throw new ServiceError(detail, "unreachable");
        }
        await sleep(20);
      }
    } finally {
      this.#failure ??= new ServiceError("This sender has been closed.", "closed");
      this.#socket?.close();
    }
  }

  /** Connects again for as long as it takes. Only a failure of the first attempt rejects. */
  async #run(connected) {
    let retryMs = FIRST_RETRY_MS;
    const onOpen = () => {
      retryMs = FIRST_RETRY_MS;
      connected();
    };
    while (!this.#failure) {
      try {
        // A browser hides why a socket was refused, so ask over HTTP first.
        await this.#link.check();
        if (!this.#failure) await this.#exchange(onOpen);
      } catch (error) {
        if (this.#ack.session === null) throw error;
        if (!this.#failure && !PASSING_FAILURES.includes(error?.code)) {
          this.#failure = error;
          this.#options.onError?.(error);
        }
      }
      this.#ledger.loseConnection();
      if (!this.#failure) retryMs = await backOff(retryMs);
    }
  }

  /** One connection. It rejects with the reason for its end. */
  #exchange(onOpen) {
    // Until some of its samples are safe, this sender's count proves nothing about a gap.
    const resume = this.#ack.safe > this.#firstIndex ? this.#ack.session : undefined;
    const { types, onMessage } = this.#options;
    const socket = this.#link.open({ indexed: true, types, resume, after: this.#ledger.cursor });
    let watchdog;
    return new Promise((_, reject) => {
      const lose = () => reject(new ServiceError("The sender could not connect.", "unreachable"));
      // The service takes 3 s to find that an earlier connection is dead.
      watchdog = setTimeout(lose, 2 * ACK_SILENCE_MS);
      socket.onmessage = ({ data }) => {
        clearTimeout(watchdog);
        watchdog = setTimeout(lose, ACK_SILENCE_MS);
        const message = JSON.parse(data);
        if (this.#failure) return lose();
        if (message.type !== "ack") {
          return this.#ledger.reconcile(message).forEach((each) => onMessage?.(each));
        }
        this.#acknowledge(message);
        if (this.#socket) return;
        this.#socket = socket;
        for (const chunk of this.#held) if (chunk.stop > message.next) socket.send(chunk.message);
        onOpen();
      };
      socket.onclose = ({ code, reason }) =>
        FINAL_CLOSES.includes(code)
          ? reject(new ServiceError(`The service closed the sender. ${reason}`, "closed"))
          : lose();
    }).finally(() => {
      clearTimeout(watchdog);
      this.#socket = socket.onmessage = socket.onclose = null;
      hangUp(socket);
    });
  }

  #acknowledge(ack) {
    // Another wearer, or another sender, has had the stream since.
    if (ack.session !== this.#ack.session || ack.next > this.index) {
      this.#dropWhile(() => true);
      this.index = this.#firstIndex = ack.next;
    }
    this.#ack = ack;
    this.#dropWhile((chunk) => chunk.stop <= ack.safe);
  }

  #dropWhile(isDue) {
    while (this.#held.length && isDue(this.#held[0])) {
      const { stop, rows } = this.#held.shift();
      this.#rowsHeld -= rows;
      this.dropped += Math.min(Math.max(stop - this.#ack.next, 0), rows);
    }
  }
}

/** The ledgers of all the streams on one socket, and the cursor to resume it from. */
class EventLedger {
  cursor;
  #ledgers = new Map();

  loseConnection() {
    for (const ledger of this.#ledgers.values()) ledger.loseConnection();
  }

  reconcile(message) {
    if (message.cursor) this.cursor = Math.max(this.cursor ?? 0, message.cursor);
    if (!this.#ledgers.has(message.stream)) this.#ledgers.set(message.stream, new AlertLedger());
    return this.#ledgers.get(message.stream).reconcile(message);
  }
}

/**
 * Makes one stream's alerts and shifts come once as raised and once as cleared. A new connection
 * replays what was missed, repeats what stands, and then sends a status. What it has neither cleared
 * nor repeated by then ended unseen.
 */
class AlertLedger {
  #standing = new Map();
  #inDoubt = new Map();
  #isGreeted = false;

  loseConnection() {
    this.#inDoubt = new Map([...this.#inDoubt, ...this.#standing]);
    this.#standing.clear();
    this.#isGreeted = false;
  }

  reconcile(message) {
    const { type, state, id, t, timestamp } = message;
    const cleared = (alert) => ({ ...alert, state: "cleared", t, timestamp });
    if (type === "status") {
      const ended = [...this.#inDoubt.values()];
      this.#inDoubt.clear();
      this.#isGreeted = true;
      return [...ended.map(cleared), message];
    }
    if (type !== "drift" && type !== "shift") return [message];
    const key = `${type} ${id}`;
    const known = this.#inDoubt.get(key) ?? this.#standing.get(key);
    this.#inDoubt.delete(key);
    this.#standing.delete(key);
    if (state === "cleared") return known || this.#isGreeted ? [message] : [];
    this.#standing.set(key, message);
    if (!known || this.#isGreeted) return [message];
    // A stream that was opened anew numbers its alerts anew, so the id alone proves nothing.
    return substance(known) === substance(message) ? [] : [cleared(known), message];
  }
}

const substance = ({ person, cause, bands, channels, compensated }) =>
  JSON.stringify([person, cause, bands, channels, compensated]);

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** Waits about that long, and gives the time to wait after the next failure. */
async function backOff(ms) {
  await sleep(ms * (0.5 + Math.random() / 2));
  return Math.min(2 * ms, LONGEST_RETRY_MS);
}

function hangUp(socket) {
  // Closing a socket that has not opened yet makes browsers log an error.
  if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
  else socket.close();
}

function brokenOff() {
  throw new ServiceError("The connection broke before the answer was complete.", "unreachable");
}

const streamPath = (stream) => `/streams/${encodeURIComponent(stream)}`;
const personPath = (person) => `/people/${encodeURIComponent(person)}`;

const reconnecting = (stream, t) => ({
  type: "status",
  t,
  stream,
  timestamp: null,
  state: "reconnecting",
  advice: "The service cannot be reached. Trying again.",
  nominal_rate_hz: null,
  measured_rate_hz: null,
  reconnects: 0,
  cursor: null,
});

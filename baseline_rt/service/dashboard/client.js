// The JavaScript client of a baseline-rt service. Its types and documentation are in client.d.ts.

const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 3000;
const SILENCE_MS = 10_000;
const NORMAL_CLOSURE = 1000;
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
    return response.status === 204 ? undefined : response.json();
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
  mark = (stream, label, timestamp) =>
    this.request("POST", `${streamPath(stream)}/markers`, { label, timestamp });
  setFault = (stream, fault) => this.request("POST", `${streamPath(stream)}/faults`, fault);

  people = () => this.request("GET", "/people");
  history = (person) => this.request("GET", `${personPath(person)}/history`);
  exportPerson = async (person) =>
    (await this.#fetch("GET", `${personPath(person)}/export`)).blob();
  erasePerson = (person) => this.request("DELETE", personPath(person));
  deleteBaseline = (person, id) =>
    this.request("DELETE", `${personPath(person)}/baselines/${encodeURIComponent(id)}`);

  async follow(stream, onMessage, { types, signal } = {}) {
    const path = stream === null ? "" : streamPath(stream);
    const ledgers = new Map();
    let latest;
    let retryMs = FIRST_RETRY_MS;
    const deliver = (message) => {
      [latest, retryMs] = [message, FIRST_RETRY_MS];
      if (!ledgers.has(message.stream)) ledgers.set(message.stream, new AlertLedger());
      for (const each of ledgers.get(message.stream).reconcile(message)) onMessage(each);
      const over = message.type === "status" && ["ended", "failed"].includes(message.state);
      return over && stream !== null;
    };

    while (!signal?.aborted) {
      try {
        // A browser hides why a socket was refused, so ask over HTTP first.
        await this.request("GET", path || "/status");
        if (signal?.aborted) return;
        return await this.#listen(path, types, deliver, signal);
      } catch (error) {
        if (signal?.aborted) return;
        if (error?.code !== "unreachable" || !latest) throw error;
      }
      for (const ledger of ledgers.values()) ledger.loseConnection();
      onMessage(reconnecting(stream, latest.t));
      await new Promise((wake) => setTimeout(wake, retryMs * (0.5 + Math.random() / 2)));
      retryMs = Math.min(2 * retryMs, LONGEST_RETRY_MS);
    }
  }

  /** One connection. It resolves if `deliver` returns true, or the service closes it in order. */
  #listen(path, types, deliver, signal) {
    const query = types ? `?types=${encodeURIComponent(types.join(","))}` : "";
    const protocols = this.token ? ["baseline-rt", encodeURIComponent(this.token)] : [];
    const socket = new WebSocket(
      `${this.#root.replace(/^http/, "ws")}${path}/ws${query}`,
      protocols,
    );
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
      // Closing a socket that has not opened yet makes browsers log an error.
      if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
      else socket.close();
    });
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

/**
 * Makes one stream's alerts come once as raised and once as cleared, across reconnections. A new
 * connection repeats the standing alerts, then sends a status: any not repeated by then has ended.
 */
class AlertLedger {
  #standing = new Map();
  #inDoubt = new Map();

  loseConnection() {
    this.#inDoubt = new Map([...this.#inDoubt, ...this.#standing]);
    this.#standing.clear();
  }

  reconcile(message) {
    const { type, state, id, t, timestamp } = message;
    let ended = [];
    if (type === "status") {
      ended = [...this.#inDoubt.values()];
      this.#inDoubt.clear();
    } else if (type === "drift" && state === "cleared") {
      this.#standing.delete(id);
    } else if (type === "drift" && state === "raised") {
      const known = this.#inDoubt.get(id);
      this.#inDoubt.delete(id);
      this.#standing.set(id, message);
      // A restarted stream numbers its alerts anew, so the id alone proves nothing.
      if (known && substance(known) === substance(message)) return [];
      if (known) ended = [known];
    }
    return [...ended.map((alert) => ({ ...alert, state: "cleared", t, timestamp })), message];
  }
}

const substance = ({ cause, channels, compensated }) =>
  JSON.stringify([cause, channels, compensated]);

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
});

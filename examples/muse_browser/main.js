import { Client } from "baseline-rt";
import { EEG_FREQUENCY, EEG_SAMPLES_PER_READING, MuseClient, channelNames } from "muse-js";

const CHANNELS = channelNames.slice(0, 4);
const COUNTER_CYCLE = 65536;

const link = new URLSearchParams(location.hash.slice(1));
const stream = link.get("stream");
const url = document.querySelector("meta[name=service]").content;
const client = new Client({ url, token: link.get("token") });
const [connect, calibrate, state, prompt, alerts] = "connect calibrate state prompt alerts"
  .split(" ")
  .map((id) => document.getElementById(id));

const showError = (error) => (state.textContent = error.message);

function show(message) {
  if (message.type === "frame") {
    state.textContent = message.usable ? "Good signal" : "Waiting for a good signal";
  } else if (message.type === "calibration") {
    prompt.textContent = message.reason ?? message.prompt;
  } else if (message.type === "drift") {
    const id = `alert-${message.id}`;
    document.getElementById(id)?.remove();
    if (message.state !== "raised") return;
    alerts.append(Object.assign(document.createElement("li"), { id, textContent: message.advice }));
  }
}

/** A Muse sends each electrode's samples in packets of their own, which share a counter. */
function forward(muse, sender) {
  let packet;
  const send = () => sender.push(packet.values, packet.timestamp);
  muse.eegReadings.subscribe(({ index, electrode, samples }) => {
    const ahead = packet ? (index - packet.index + COUNTER_CYCLE) % COUNTER_CYCLE : 1;
    if (ahead > COUNTER_CYCLE / 2) return; // too late for its packet
    if (ahead) {
      if (packet) send();
      sender.skip((ahead - 1) * EEG_SAMPLES_PER_READING);
      const values = new Float32Array(samples.length * CHANNELS.length).fill(NaN);
      packet = { index, values, timestamp: Date.now() / 1000 };
    }
    samples.forEach((value, row) => (packet.values[row * CHANNELS.length + electrode] = value));
  });
}

async function start() {
  const muse = new MuseClient();
  await muse.connect();
  await client.openStream(
    {
      device: "push",
      channels: CHANNELS,
      rate_hz: EEG_FREQUENCY,
      rails_uv: [-1000, 999.5],
      persistent: true,
    },
    stream,
  );
  const types = ["frame", "calibration", "drift"];
  const sender = await client.openSender(stream, { types, onMessage: show, onError: showError });
  forward(muse, sender);
  muse.connectionStatus.subscribe((isConnected) => {
    [connect.disabled, calibrate.disabled] = [isConnected, !isConnected];
    if (!isConnected) sender.close().then(() => (state.textContent = "Disconnected"), showError);
  });
  await muse.start();
}

connect.onclick = () => start().catch(showError);
calibrate.onclick = () => client.startCalibration(stream).catch(showError);

// Tones for a wearer whose eyes are closed.

/** @import { Calibration } from "../client.js" */

const NOTES_HZ = {
  close: [659, 440],
  open: [440, 659],
  done: [523, 659, 784],
  stopped: [330, 262],
};
const NOTE_S = 0.28;

/** @type {AudioContext | undefined} */
let audio;

/** @type {(before: Calibration | null, now: Calibration) => void} */
export function soundCalibration(before, now) {
  const wasClosed = before?.state === "running" && before.condition === "eyes_closed";
  if (now.state !== "running") chime(now.state === "done" ? "done" : "stopped");
  else if ((now.condition === "eyes_closed") !== wasClosed) chime(wasClosed ? "open" : "close");
}

/** @param {keyof typeof NOTES_HZ} name */
function chime(name) {
  // Browsers allow sound only once the page has been touched.
  if (navigator.userActivation?.hasBeenActive === false) return;
  const context = prepareSound();
  for (const [i, frequency] of NOTES_HZ[name].entries()) {
    const start = context.currentTime + i * NOTE_S;
    const tone = new OscillatorNode(context, { frequency });
    const volume = new GainNode(context, { gain: 0 });
    volume.gain.setTargetAtTime(0.2, start, 0.01).setTargetAtTime(0, start + 0.05, 0.2);
    tone.connect(volume).connect(context.destination);
    tone.start(start);
    tone.stop(start + 1.5);
  }
}

/** Safari plays later tones only if this is first called from a click. */
export function prepareSound() {
  audio ??= new AudioContext();
  void audio.resume();
  return audio;
}

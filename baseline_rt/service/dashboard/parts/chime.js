// Tones for a wearer whose eyes are closed, or who trains by ear.

/** @import { Calibration } from "../client.js" */

const NOTES_HZ = {
  close: [659, 440],
  open: [440, 659],
  done: [523, 659, 784],
  stopped: [330, 262],
};
const NOTE_S = 0.28;
const REWARD_HZ = 392;
const REWARD_HOLD_S = 0.5;
const FADE_S = 0.06;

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
  if (!maySound()) return;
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

/**
 * A soft tone that fades in and out. It also fades unless it is asked for again within half a
 * second, so that a broken connection rewards nothing.
 * @param {AbortSignal} left ends it
 * @returns {(isOn: boolean) => void}
 */
export function rewardTone(left) {
  /** @type {GainNode | undefined} */
  let volume;
  return (isOn) => {
    if (!volume) {
      if (!isOn || !maySound()) return;
      const context = prepareSound();
      const tone = new OscillatorNode(context, { frequency: REWARD_HZ });
      volume = new GainNode(context, { gain: 0 });
      tone.connect(volume).connect(context.destination);
      tone.start();
      left.addEventListener("abort", () => tone.stop());
    }
    const [now, present, level] = [volume.context.currentTime, volume.gain.value, isOn ? 0.12 : 0];
    volume.gain
      .cancelScheduledValues(0)
      .setValueAtTime(present, now)
      .linearRampToValueAtTime(level, now + FADE_S)
      .setValueAtTime(level, now + REWARD_HOLD_S)
      .linearRampToValueAtTime(0, now + REWARD_HOLD_S + FADE_S);
  };
}

/** Browsers allow sound only once the page has been touched. */
const maySound = () => navigator.userActivation?.hasBeenActive !== false;

/** Safari plays later tones only if this is first called from a click. */
export function prepareSound() {
  audio ??= new AudioContext();
  void audio.resume();
  return audio;
}

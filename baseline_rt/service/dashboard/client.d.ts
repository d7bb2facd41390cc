// Types of client.js. Field names are the service's own; times are Unix seconds.

/** A later service may add codes, so any other string is possible too. */
type Code<Known extends string> = Known | (string & {});

export type ReasonCode = Code<
  | "flat"
  | "railed"
  | "missing"
  | "blink"
  | "muscle"
  | "motion"
  | "pop"
  | "mains"
  | "poor_contact"
  | "no_contact"
  | "unsettled"
  | "bridged"
  | "wrong_rate"
>;
export type DriftCause = Code<
  | "electrode_level"
  | "electrode_noise"
  | "bridged"
  | "mains"
  | "refit"
  | "no_contact"
  | "headset_off"
>;
export type DriftState = Code<"raised" | "cleared">;
export type CalibrationState = Code<"running" | "done" | "failed" | "cancelled">;
export type SourceState = Code<
  "connecting" | "streaming" | "stalled" | "reconnecting" | "ended" | "failed" | "stopped"
>;
export type FaultKind = Code<
  | "other_wearer"
  | "alpha"
  | "blink"
  | "muscle"
  | "headset_off"
  | "motion"
  | "gain"
  | "pop"
  | "noise"
  | "loose"
  | "mains"
  | "bridge"
  | "flat"
  | "railed"
  | "dropout"
>;
export type Alignment = "none" | "zscore" | "whiten" | "ema" | "riemann";

export interface FeedbackSettings {
  /** A band, or a ratio such as `theta/beta`. */
  metric: string;
  channels: string[] | null;
  direction: "up" | "down";
  reward_rate: number;
}

export interface Settings {
  bands: Record<string, [lowHz: number, highHz: number]>;
  passband_hz: [lowHz: number, highHz: number];
  notches_hz: number[];
  reference: "none" | "average" | string[];
  window_s: number;
  hop_s: number;
  segment_s: number;
  alignment: Alignment;
  adaptation_s: number;
  shrinkage: number | null;
  frozen: boolean;
  drift_sensitivity: number;
  feedback: Partial<FeedbackSettings> | null;
}

// Messages

export interface BaseMessage {
  /** Seconds of signal since the stream began, lost samples included. */
  t: number;
  stream: string | null;
  timestamp: number | null;
}

/** How to read the frames that carry this `revision`. */
export interface Config extends BaseMessage {
  type: "config";
  revision: number;
  version: string;
  start_time: number | null;
  channels: string[];
  rate_hz: number;
  settings: Settings;
  condition: string;
  baseline_id: string | null;
  baseline_kind: string | null;
  feature_names: string[];
  aligned_names: string[];
}

export interface Reason {
  code: ReasonCode;
  channels: string[];
}

/** One window's features, channel by channel. What needs a baseline is null until there is one. */
export interface Frame extends BaseMessage {
  type: "frame";
  seq: number;
  revision: number;
  /** Band powers in dB re 1 µV². */
  features: number[];
  /** For decoders. Do not use it for feedback: it absorbs lasting changes. */
  aligned: number[] | null;
  /** For feedback: each feature against the calibration. */
  zscores: number[] | null;
  /** For feedback: the same for each band's share of its channel, which cancels gain. */
  relative: number[] | null;
  distance: number | null;
  excursion: boolean | null;
  reliability: number;
  feature_reliability: number[];
  quality: number[];
  /** The one flag for an app to gate on. */
  usable: boolean;
  reasons: Reason[];
  /** Channels that are set aside. */
  bad_channels: string[];
  /** The largest share of a channel's window that was left out. */
  repaired: number;
}

/** A lasting change in the signal. The message that clears it has the same `id`. */
export interface Drift extends BaseMessage {
  type: "drift";
  id: number;
  state: DriftState;
  cause: DriftCause;
  channels: string[];
  size_db: number;
  compensated: boolean;
  advice: string;
}

/** A lasting change in the wearer, not the headset. The one that clears it has the same `id`. */
export interface Shift extends BaseMessage {
  type: "shift";
  id: number;
  state: DriftState;
  bands: string[];
  channels: string[];
  /** One for each of `bands`. */
  size_db: number[];
}

/** The chosen metric with little delay. It is `held` during an artifact. */
export interface Feedback extends BaseMessage {
  type: "feedback";
  power_db: number;
  /** From 0 to 1, smoothed. */
  value: number;
  threshold: number;
  reward: boolean;
  held: boolean;
}

export interface Calibration extends BaseMessage {
  type: "calibration";
  state: CalibrationState;
  progress: number;
  prompt: string;
  protocol: string;
  step: number;
  n_steps: number;
  condition: string;
  reason: string | null;
  channels: string[];
  baseline_ids: string[];
}

export interface Verdict {
  baseline_id: string;
  kept: boolean;
  distance: number;
  reason: string;
}

export interface Screening extends BaseMessage {
  type: "screening";
  baseline_id: string;
  verdicts: Verdict[];
  pooled_id: string | null;
}

export interface Status extends BaseMessage {
  type: "status";
  state: SourceState;
  advice: string | null;
  nominal_rate_hz: number | null;
  measured_rate_hz: number | null;
  reconnects: number;
}

export interface Gap extends BaseMessage {
  type: "gap";
  n_lost: number;
  seconds: number;
}

export interface Dropped extends BaseMessage {
  type: "dropped";
  count: number;
}

export interface Marker extends BaseMessage {
  type: "marker";
  label: string;
}

/** The unfiltered waveform in µV, sample by sample, ending at `t`. A lost one is null. */
export interface Samples extends BaseMessage {
  type: "samples";
  n_channels: number;
  values: (number | null)[];
}

/** A later service may send other types, so do nothing for one that you do not know. */
export type Message =
  | Config
  | Frame
  | Drift
  | Shift
  | Feedback
  | Calibration
  | Screening
  | Status
  | Gap
  | Dropped
  | Marker
  | Samples;

// Streams

export interface StreamRequest {
  /** A headset profile, `lsl`, `simulator` or `push`. */
  device: string;
  address?: string | null;
  via?: "lsl" | "simulator" | null;
  channels?: string[] | null;
  rename?: Record<string, string>;
  rate_hz?: number | null;
  rails_uv?: [low: number, high: number] | null;
  markers?: string | null;
  seed?: number;
  speed?: number;
  person?: string | null;
  baseline?: string | null;
  condition?: string;
  settings?: Partial<Settings>;
  persistent?: boolean;
  record?: boolean;
  outputs?: Outputs;
}

export interface Outputs {
  lsl?: boolean;
  osc?: { host?: string; port: number } | null;
}

export interface StreamChange {
  person?: string | null;
  baseline?: string | null;
  condition?: string;
  alignment?: Alignment;
  frozen?: boolean;
  settings?: Partial<Settings>;
  persistent?: boolean;
  record?: false;
}

export interface CalibrationRequest {
  seconds?: number;
  protocol?: string;
  pool_history?: boolean;
}

export interface Fault {
  fault: FaultKind;
  on?: boolean;
  channels?: string[] | null;
  size?: number | null;
  seconds?: number | null;
}

export interface StreamInfo {
  id: string;
  device: string;
  address: string | null;
  person: string | null;
  state: SourceState;
  advice: string | null;
  channels: string[] | null;
  rate_hz: number | null;
  measured_rate_hz: number | null;
  reconnects: number;
  t: number;
  settings: Settings;
  condition: string;
  baseline_id: string | null;
  baseline_kind: string | null;
  calibration: Calibration | null;
  alerts: Drift[];
  reliability: number | null;
  usable: boolean;
  clients: number;
  persistent: boolean;
  recording: { file: string; failure: string | null } | null;
  outputs: Outputs;
  /** Null unless the source is the simulator. */
  faults: Fault[] | null;
}

export interface ServiceStatus {
  status: "ok" | "degraded";
  version: string;
  uptime_s: number;
  max_streams: number;
  problems: string[];
  streams: StreamInfo[];
}

export interface Profile {
  id: string;
  title: string;
  maker: string;
  driver: string;
  channels: string[];
  rate_hz: number;
  hint: string;
}

export interface Found {
  /** Null for a serial port that no profile knows. */
  device: string | null;
  address: string;
  description: string;
}

export interface Discovery {
  profiles: Profile[];
  found: Found[];
  notes: string[];
}

export interface ProtocolInfo {
  name: string;
  title: string;
  seconds: number;
  steps: { prompt: string; seconds: number; condition: string | null }[];
}

/** The clean windows of the baseline in force, as its frames would have shown them. */
export interface BaselineCloud {
  id: string;
  kind: string;
  condition: string;
  created_at: number | null;
  zscores: number[][];
  aligned: number[][];
}

// People

export interface PersonInfo {
  name: string;
  n_baselines: number;
  n_streams: number;
}

export interface PlacedBaseline {
  id: string;
  kind: string;
  condition: string;
  device: string;
  channels: string[];
  created_at: number;
  seconds: number;
  pooled_from: string[];
  band_means_db: Record<string, number[]>;
  from_previous_db: number | null;
  from_latest_db: number;
}

/** Baselines that can be compared, oldest first. A new stream takes `latest_id`. */
export interface Series {
  device: string;
  channels: string[];
  condition: string;
  latest_id: string;
  baselines: PlacedBaseline[];
  distances: { ids: string[]; db: number[][] };
  screenings: {
    baseline_id: string;
    kept: string[];
    dropped: string[];
    pooled_id: string | null;
  }[];
  latest_screening: Screening | null;
}

export interface StreamSummary {
  id: string;
  stream: string;
  device: string;
  channels: string[];
  condition: string;
  started_at: number;
  seconds: number;
  baseline_id: string | null;
  usable_share: number;
  band_means_db: Record<string, number[]>;
  alerts: { t: number; cause: DriftCause; channels: string[]; size_db: number }[];
}

export interface History {
  person: string;
  series: Series[];
  streams: StreamSummary[];
}

// The client

/** A refusal, with the service's `code` for it, or no answer, with the code `unreachable`. */
export class ServiceError extends Error {
  constructor(detail: string, code: string);
  code: Code<
    | "unreachable"
    | "unauthorized"
    | "forbidden"
    | "invalid_input"
    | "not_found"
    | "conflict"
    | "limit"
    | "source"
    | "store"
  >;
}

export interface FollowOptions {
  /** Left out, all but `samples`. `config`, `status` and `dropped` always come. */
  types?: Message["type"][];
  /** Abort it to stop following. */
  signal?: AbortSignal;
}

export class Client {
  /** `url` is http://127.0.0.1:8256 unless given. */
  constructor(options?: { url?: string | URL; token?: string | null });
  token: string | null;

  /**
   * Call `onMessage` with each message of a stream, or with `null` of all streams.
   *
   * If the connection breaks, a status of `reconnecting` comes before each new attempt, and alerts
   * that ended meanwhile are cleared. Resolves when the stream is over or `signal` aborts. Rejects
   * if the first connection fails, if the service refuses a later one, or if `onMessage` throws.
   */
  follow(
    stream: string | null,
    onMessage: (message: Message) => void,
    options?: FollowOptions,
  ): Promise<void>;

  /** Any JSON route under /v1. */
  request(method: string, path: string, body?: unknown): Promise<unknown>;
  status(): Promise<ServiceStatus>;
  /** The profiles and, unless `scan` is false, the headsets in reach. */
  devices(options?: { scan?: boolean }): Promise<Discovery>;
  protocols(): Promise<ProtocolInfo[]>;

  /** With an id in `stream`, the call can safely be repeated. */
  openStream(request: StreamRequest, stream?: string): Promise<StreamInfo>;
  streamInfo(stream: string): Promise<StreamInfo>;
  changeStream(stream: string, changes: StreamChange): Promise<StreamInfo>;
  closeStream(stream: string): Promise<void>;
  baselineCloud(stream: string): Promise<BaselineCloud>;

  /** Progress and the outcome come as `calibration` messages. */
  startCalibration(stream: string, request?: CalibrationRequest): Promise<Calibration>;
  cancelCalibration(stream: string): Promise<Calibration>;
  mark(stream: string, label: string, timestamp?: number): Promise<Marker>;
  setFault(stream: string, fault: Fault): Promise<StreamInfo>;

  people(): Promise<PersonInfo[]>;
  history(person: string): Promise<History>;
  /** A zip file of all that is stored of the person. */
  exportPerson(person: string): Promise<Blob>;
  erasePerson(person: string): Promise<void>;
  deleteBaseline(person: string, id: string): Promise<void>;
}

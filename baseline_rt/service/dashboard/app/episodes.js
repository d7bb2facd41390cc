// The lives of a wearer's alerts or shifts, from the messages that raise and clear them.

/** @import { Drift, Shift } from "../client.js" */
/**
 * @template Event
 * @typedef {{raised: Event, cleared: Event | null}} Episode
 */

const MAX_CLEARED = 50;

/** @template {Drift | Shift} Event */
export class Episodes {
  /** @type {Episode<Event>[]} Newest first. */ all = [];

  get standing() {
    return this.all.filter(({ cleared }) => !cleared).map(({ raised }) => raised);
  }

  /** @param {Event} event */
  take(event) {
    const open = this.all.find(({ raised, cleared }) => !cleared && raised.id === event.id);
    if (event.state === "cleared") {
      if (open) open.cleared = event;
    } else if (open) {
      open.raised = event; // restated, as after a change of alignment
    } else {
      this.#add([{ raised: event, cleared: null }]);
    }
  }

  /**
   * Add those that began and ended unseen.
   * @param {Event[]} events oldest first
   */
  recall(events) {
    /** @type {Episodes<Event>} */
    const past = new Episodes();
    for (const event of events) past.take(event);
    this.#add(past.all.filter(({ cleared }) => cleared));
  }

  /** @param {Episode<Event>[]} episodes They replace what is known of the same ones. */
  #add(episodes) {
    const cursors = new Set(episodes.map(({ raised }) => raised.cursor));
    this.all = [
      ...episodes,
      ...this.all.filter(({ raised }) => !raised.cursor || !cursors.has(raised.cursor)),
    ]
      .sort((a, b) => (b.raised.cursor ?? 0) - (a.raised.cursor ?? 0))
      .filter(({ cleared }, i) => !cleared || i < MAX_CLEARED);
  }
}

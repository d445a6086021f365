/** A set of events, or of host gaps, that stay bright while the rest fade. */
export class Emphasis {
  /**
   * @param {Uint8Array} flags per event
   * @param {Set<number>} [gaps] by their numbers
   */
  constructor(flags, gaps) {
    this.flags = flags;
    this.gaps = gaps;
    /** @type {WeakMap<Int32Array, Int32Array>} */
    this.totals = new WeakMap();
  }

  get size() {
    return this.gaps?.size ?? this.flags.reduce((sum, flag) => sum + flag, 0);
  }

  /**
   * @param {Row} row of gaps
   * @param {number} index
   */
  hasGap({ number }, index) {
    return Boolean(number && this.gaps?.has(number[index]));
  }

  /**
   * A running count along a row, so that any pixel's slices can be asked about at once.
   * @param {Row} row
   */
  along({ event }) {
    let totals = this.totals.get(event);
    if (!totals) {
      totals = new Int32Array(event.length + 1);
      for (let i = 0; i < event.length; i++) totals[i + 1] = totals[i] + (event[i] < 0 ? 1 : this.flags[event[i]]);
      this.totals.set(event, totals);
    }
    return totals;
  }
}

/**
 * @param {Model} model
 * @param {(event: number) => boolean} accepts
 */
export function emphasize({ events }, accepts) {
  const flags = new Uint8Array(events.start.length);
  for (let i = 0; i < flags.length; i++) flags[i] = accepts(i) ? 1 : 0;
  return new Emphasis(flags);
}

/**
 * @param {Model} model
 * @param {string} query
 */
export function matching(model, query) {
  const wanted = query.toLowerCase();
  const { names, labels } = model.content;
  const matches = names.map((name, index) => name.toLowerCase().includes(wanted) || labels[index] === query);
  return emphasize(model, (event) => matches[model.events.name[event]]);
}

/**
 * A finding's calls, with their work and what they waited for.
 * @param {Model} model
 * @param {Column} calls
 */
export function involving({ events }, calls) {
  const flags = new Uint8Array(events.start.length);
  for (const call of calls) {
    flags[call] = flags[call + events.partner[call]] = 1;
    if (events.waiting[call]) flags[call + events.cause[call]] = 1;
  }
  return new Emphasis(flags);
}

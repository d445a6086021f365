// Which event or gap a key leads to from the selected one.
import { firstAtLeast } from "./rows.js";

/** @typedef {import("./timeline.js").Timeline} Timeline */

/**
 * The next lit event in time, starting again at the end. It is -1 if none is lit.
 * @param {Timeline} timeline
 * @param {number} direction 1 for the next, and -1 for the one before
 */
export function nextLit({ model, view, emphasis }, direction) {
  const { start } = model.events;
  const here = view.selected >= 0 ? start[view.selected] : view.from;
  let [next, wrapped] = [-1, -1];
  const order = (/** @type {number} */ a, /** @type {number} */ b) => direction * (start[a] - start[b] || a - b);
  emphasis?.flags.forEach((flag, event) => {
    if (!flag) return;
    if (wrapped < 0 || order(event, wrapped) < 0) wrapped = event;
    const isAhead = direction * (start[event] - here || event - view.selected) > 0;
    if (isAhead && (next < 0 || order(event, next) < 0)) next = event;
  });
  return next >= 0 ? next : wrapped;
}

/**
 * The next lit gap in time, starting again at the end, with the row of calls that it lies in.
 * @param {Timeline} timeline
 * @param {Span | null} measured the gap from which to go on, if one was gone to
 * @param {number} direction 1 for the next, and -1 for the one before
 */
export function nextLitGap({ model, view, emphasis }, measured, direction) {
  const lit = model.rows.flatMap((calls) => {
    const row = calls.gaps;
    const all = row ? Array.from(row.start, (start, index) => ({ calls, row, index, start })) : [];
    return all.filter((gap) => emphasis?.hasGap(gap.row, gap.index));
  });
  lit.sort((a, b) => direction * (a.start - b.start));
  return lit.find(({ start }) => direction * (start - (measured?.[0] ?? view.from - direction)) > 0) ?? lit.at(0);
}

/**
 * The event beside the selected one in its row, or the nearest in time in the row above or below. Without a selection
 * it is the first in view. An engine's row is passed over, since its copies are selected on their streams.
 * @param {Timeline} timeline
 * @param {number} right
 * @param {number} down
 * @returns {Slice | null}
 */
export function neighbour(timeline, right, down) {
  const { view, placed } = timeline;
  const rows = placed.map(({ row }) => row).filter((row) => row.event[0] >= 0 && row.kind !== "engine");
  const here = timeline.selectedSlice;
  const row = here ? rows[rows.indexOf(here.row) + down] : rows[0];
  if (!row) return null;
  if (here && right) return here.index + right in row.event ? { row, index: here.index + right } : null;
  const time = here ? here.row.start[here.index] : view.from;
  const next = firstAtLeast(row.end, time);
  const isEarlierNearer = next === row.end.length || (here && time - row.end[next - 1] < row.start[next] - time);
  return { row, index: isEarlierNearer ? next - 1 : next };
}

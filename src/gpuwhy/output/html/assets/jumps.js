// Brings the selection into sight: in time, among the rows, and on the page.
import { byId } from "./dom.js";
import { hasSpanInFragment, viewFromFragment } from "./fragment.js";

/** @typedef {import("./viewer.js").Viewer} Viewer */
// After a jump, the view is between these multiples of the event's length.
const JUMP_WIDTHS = [1.5, 150];
const SHORTEST_JUMP_NS = 100;

/**
 * @param {Viewer} viewer
 * @returns {Span}
 */
function selectedSpan({ timeline, model, view }) {
  const slice = timeline.selectedSlice;
  if (slice) return [slice.row.start[slice.index], slice.row.end[slice.index]];
  const start = model.events.start[view.selected];
  return [start, start + model.events.length[view.selected]];
}

/**
 * Scrolls the rows and the page to the selection, or to another row.
 * @param {Viewer} viewer
 */
export function revealSelection(viewer, row = viewer.timeline.selectedSlice?.row) {
  const [scroller, top] = [byId("scroller"), (row && viewer.timeline.placeOfRow(row)?.top) ?? 0];
  if (top < scroller.scrollTop + 40 || top > scroller.scrollTop + scroller.clientHeight - 60)
    scroller.scrollTop = top - scroller.clientHeight / 2;
  viewer.scrollPage();
}

/**
 * Zooms in or out, and pans, only if a span would otherwise be too thin to see or not wholly in view.
 * @param {Viewer} viewer
 * @param {Span} span
 */
export function jumpToSpan(viewer, [start, end]) {
  const { from, to } = viewer.view;
  const [least, most] = JUMP_WIDTHS.map((times) => times * Math.max(end - start, SHORTEST_JUMP_NS));
  const width = Math.min(Math.max(to - from, least), most);
  if (start < from || end > to || width < to - from) viewer.show((start + end - width) / 2, (start + end + width) / 2);
}

/** @param {Viewer} viewer */
export function jumpToSelection(viewer) {
  jumpToSpan(viewer, selectedSpan(viewer));
  revealSelection(viewer);
}

/**
 * A new selection ends a measurement, so one that is still there is the later of the two.
 * @param {Viewer} viewer
 */
export function frameLatest(viewer) {
  if (viewer.measured) {
    viewer.frameSpan(viewer.measured);
    viewer.scrollPage();
  } else if (viewer.view.selected >= 0) {
    viewer.frameSpan(selectedSpan(viewer));
    revealSelection(viewer);
  }
}

/**
 * Shows what the address describes. One with an event and no span leads to the event.
 * @param {Viewer} viewer
 */
export async function followAddress(viewer) {
  const hasSpan = hasSpanInFragment();
  await viewer.change(viewFromFragment(viewer.model));
  if (viewer.view.selected < 0) return;
  // The browser would otherwise scroll back to where the page was before a reload.
  history.scrollRestoration = "manual";
  if (hasSpan) revealSelection(viewer);
  else jumpToSelection(viewer);
}

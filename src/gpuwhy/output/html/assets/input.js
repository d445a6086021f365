// The mouse and the keys, as in Perfetto.
import { byId } from "./dom.js";
import { duration } from "./format.js";

/** @typedef {import("./viewer.js").Viewer} Viewer */
const DRAG_PIXELS = 4;
const KEY_ZOOM = 1.25;
const KEY_PAN = 0.08;

/**
 * Returns what gives the time under the pointer, or else in the middle.
 * @param {Viewer} viewer
 */
export function listenToPointer(viewer) {
  const { timeline, view, model } = viewer;
  const { canvas } = timeline;
  const tooltip = byId("tooltip");
  /** @type {{ x: number, time: number, pans: boolean, moved: boolean } | null} */
  let drag = null;
  /** @type {number | null} */
  let pointerX = null;

  canvas.onpointerdown = ({ offsetX, shiftKey, button, pointerId }) => {
    drag = { x: offsetX, time: timeline.timeAt(offsetX), pans: shiftKey || button === 1, moved: false };
    canvas.setPointerCapture(pointerId);
  };
  canvas.onpointermove = ({ offsetX, offsetY, clientX, clientY }) => {
    pointerX = offsetX;
    const [time, slice] = [timeline.timeAt(offsetX), drag ? null : timeline.sliceAt(offsetX, offsetY)];
    tooltip.hidden = !slice;
    if (slice) {
      const { row, index } = slice;
      const name = model.content.labels[model.events.name[row.event[index]]] ?? "pass";
      tooltip.textContent = `${name}  ${duration(row.end[index] - row.start[index])}${row.predicted ? ", predicted" : ""}`;
      tooltip.style.cssText = `left: ${Math.min(clientX + 12, innerWidth - 300)}px; top: ${clientY + 16}px`;
    }
    if (!drag) return;
    drag.moved ||= Math.abs(offsetX - drag.x) >= DRAG_PIXELS;
    if (drag.moved && drag.pans) viewer.pan(drag.time - time);
    else if (drag.moved) viewer.measured = [Math.min(drag.time, time), Math.max(drag.time, time)];
    viewer.redraw();
  };
  canvas.onpointerup = ({ offsetX, offsetY }) => {
    if (drag && !drag.moved) {
      const slice = timeline.sliceAt(offsetX, offsetY);
      viewer.measured = null;
      viewer.change({ selected: slice ? slice.row.event[slice.index] : -1 });
    }
  };
  canvas.onlostpointercapture = () => {
    drag = null;
  };
  canvas.onpointerleave = () => {
    tooltip.hidden = true;
    pointerX = null;
  };
  const onWheel = (/** @type {WheelEvent} */ wheel) => {
    const sideways = wheel.shiftKey
      ? wheel.deltaX || wheel.deltaY
      : Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)
        ? wheel.deltaX
        : 0;
    if (wheel.ctrlKey || wheel.metaKey)
      viewer.zoom(
        Math.exp(Math.sign(wheel.deltaY) * Math.min(Math.abs(wheel.deltaY) / 100, 0.3)),
        timeline.timeAt(wheel.offsetX),
      );
    else if (sideways) viewer.pan(sideways / timeline.scale);
    else return;
    wheel.preventDefault();
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
  byId("scroller").onscroll = () => viewer.redraw();
  return () => (pointerX === null ? (view.from + view.to) / 2 : timeline.timeAt(pointerX));
}

/**
 * @param {Viewer} viewer
 * @param {() => number} pointedTime
 */
export function listenToKeys(viewer, pointedTime) {
  const { view, model } = viewer;
  const { start, length, cause } = model.events;
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  /** @type {Record<string, () => unknown>} */
  const actions = {
    w: () => viewer.zoom(1 / KEY_ZOOM, pointedTime()),
    s: () => viewer.zoom(KEY_ZOOM, pointedTime()),
    a: () => viewer.pan(-KEY_PAN * (view.to - view.from)),
    d: () => viewer.pan(KEY_PAN * (view.to - view.from)),
    b: () => cause[view.selected] && viewer.goTo(view.selected + cause[view.selected]),
    c: () => viewer.change({ critical: !view.critical, query: "" }),
    f: () => {
      if (viewer.measured) viewer.frameSpan(viewer.measured);
      else if (view.selected >= 0)
        viewer.frameSpan([start[view.selected], start[view.selected] + length[view.selected]]);
    },
    "/": () => search.select(),
    escape: () => {
      viewer.measured = null;
      search.blur();
      viewer.change({ selected: -1, finding: "", compare: false, critical: false, query: "" });
    },
  };
  document.onkeydown = (event) => {
    const action = actions[event.key.toLowerCase()];
    if (event.target === search && event.key === "Enter") viewer.findNext(event.shiftKey ? -1 : 1);
    if (
      !action ||
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      (event.target === search && event.key !== "Escape")
    )
      return;
    event.preventDefault();
    action();
  };
  search.oninput = () => viewer.change({ query: search.value });
  byId("critical").onclick = actions.c;
  byId("reset").onclick = () => {
    actions.escape();
    viewer.seenRows.clear();
    viewer.show(...model.content.home);
  };
}

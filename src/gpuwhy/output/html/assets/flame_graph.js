// The host code that the GPU waited for, with each function below its caller and as wide as its time.
import { el, legend } from "./dom.js";
import { explainItems } from "./item_tooltips.js";
import { rove } from "./roving.js";
import { CLEARED } from "./viewer.js";

const ROW_HEIGHT = 19;
// A frame with less of the zoomed frame's time would be too narrow to see.
const LEAST_SHARE = 0.002;

/** @typedef {{ frame: number, depth: number, left: number, width: number, isCaller: boolean }} Box */

/**
 * Returns the boxes of a frame, of what it calls, and of its callers, which are drawn as wide as it is.
 * @param {FlameFrame[]} frames each before those that it calls
 * @param {number} zoomed
 */
function layOut(frames, zoomed) {
  const trunk = [zoomed];
  while (trunk[0] > 0) trunk.unshift(frames[trunk[0]].parent);
  /** @type {Box[]} */
  const boxes = trunk.map((frame, depth) => ({ frame, depth, left: 0, width: 1, isCaller: frame !== zoomed }));
  const freeBelow = new Map([[zoomed, { left: 0, depth: trunk.length }]]);
  for (const [frame, { parent, ns }] of frames.entries()) {
    const [free, width] = [freeBelow.get(parent), ns / frames[zoomed].ns];
    if (!free || width < LEAST_SHARE) continue;
    boxes.push({ frame, ...free, width, isCaller: false });
    freeBelow.set(frame, { left: free.left, depth: free.depth + 1 });
    free.left += width;
  }
  return boxes;
}

/**
 * Up leads to the caller, down to the longest callee, and left and right along a row.
 * @param {FlameFrame[]} frames
 * @param {Box[]} boxes
 * @param {string} key
 * @param {number} place
 */
function neighbour(frames, boxes, key, place) {
  const { frame, depth } = boxes[place];
  /** @type {Record<string, () => number>} */
  const searches = {
    ArrowUp: () => boxes.findIndex((box) => box.frame === frames[frame].parent),
    ArrowDown: () => boxes.findIndex((box) => frames[box.frame].parent === frame),
    ArrowLeft: () => boxes.map((box) => box.depth).lastIndexOf(depth, Math.max(place - 1, 0)),
    ArrowRight: () => boxes.findIndex((box, other) => other > place && box.depth === depth),
    Home: () => 0,
  };
  const found = searches[key]?.();
  return found < 0 ? place : found;
}

/**
 * @param {FlameGraph} graph
 * @param {import("./viewer.js").Viewer} viewer
 */
export function flameGraph({ frames, legend: kinds, summary }, viewer) {
  const holder = el("div.frames");
  const describe = (/** @type {number} */ frame) => {
    const { label, figures, detail } = frames[frame];
    return [label, figures, detail].filter(Boolean).join("\n");
  };
  let zoomed = 0;

  const draw = () => {
    const boxes = layOut(frames, zoomed);
    const items = boxes.map(({ frame, depth, left, width, isCaller }) => {
      const { kind, label, figures } = frames[frame];
      const item = el(`button.${kind}`, el("span", label, frame === zoomed && el("span.figures", figures)));
      item.classList.toggle("caller", isCaller);
      item.ariaLabel = describe(frame);
      item.style.cssText = `top: ${depth * ROW_HEIGHT}px; left: ${100 * left}%; width: ${100 * width}%`;
      return item;
    });
    holder.style.height = `${ROW_HEIGHT * (1 + boxes.reduce((deepest, box) => Math.max(deepest, box.depth), 0))}px`;
    holder.replaceChildren(...items);
    const move = (/** @type {string} */ key, /** @type {number} */ place) => neighbour(frames, boxes, key, place);
    rove(holder, items, (place) => pick(boxes[place].frame), move);
    explainItems(holder, items, (place) => describe(boxes[place].frame));
    return items[boxes.findIndex((box) => box.frame === zoomed)];
  };
  const zoom = (/** @type {number} */ frame) => {
    zoomed = frame;
    const item = draw();
    item.focus({ preventScroll: true });
    scroller.scrollTop = item.offsetTop - 3 * ROW_HEIGHT;
  };
  // The page stays where it is at the first pick, or else nobody could zoom from frame to frame.
  const pick = async (/** @type {number} */ frame) => {
    const hasGaps = frames[frame].firstGap < frames[frame].stopGap;
    if (hasGaps && frame === zoomed) return viewer.pick("flame", frame);
    zoom(frame);
    const { top } = scroller.getBoundingClientRect();
    if (hasGaps) await viewer.change({ ...CLEARED, pick: `flame-${frame}` });
    else if (viewer.view.pick.startsWith("flame-")) await viewer.change({ pick: "" });
    // The toolbar above can gain or lose a line, which would put another frame under the pointer.
    scrollBy(0, scroller.getBoundingClientRect().top - top);
  };

  const scroller = el("div.flames", holder);
  scroller.tabIndex = -1;
  scroller.onkeydown = (event) => {
    if (event.key !== "Escape" || !zoomed) return;
    event.preventDefault();
    pick(0);
  };
  draw();
  return [el("p", summary), scroller, legend(Object.entries(kinds))];
}

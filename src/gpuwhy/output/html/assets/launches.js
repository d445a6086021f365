// Each launch call's own time, over the trace.
import { dot, surface } from "./dom.js";
import { count, duration } from "./format.js";
import { drawRuler, RULER_HEIGHT } from "./ruler.js";
import { color } from "./theme.js";

const LEFT = 56;
const FEW = 200;
const REACH_PIXELS = 12;
/** @type {Record<string, { label: string, color: string, size: number }>} */
const MARKS = {
  usual: { label: "usual", color: "call", size: 2 },
  slow: { label: "slow", color: "copy", size: 4 },
  cold: { label: "cold start", color: "startup", size: 6 },
};

/**
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLElement} legend
 * @param {Model} model
 * @param {(event: number) => void} goTo
 */
export function plotLaunches(canvas, legend, { content, events }, goTo) {
  const { pen, width, height } = surface(canvas);
  const own = (/** @type {number} */ call) => Math.max(events.length[call] - events.waiting[call], 100);
  /** @type {number[][]} */
  const classes = content.launches.map(() => []);
  let [first, last, least, most] = [Infinity, 0, Infinity, 0];
  events.launch.forEach((launch, call) => {
    if (!launch) return;
    classes[launch].push(call);
    first = Math.min(first, events.start[call]);
    last = Math.max(last, events.start[call] + 1);
    least = Math.min(least, own(call));
    most = Math.max(most, own(call));
  });
  const [low, high] = [Math.floor(Math.log10(least)), Math.floor(Math.log10(most)) + 1];
  const xOf = (/** @type {number} */ call) =>
    LEFT + ((events.start[call] - first) / (last - first)) * (width - LEFT - 8);
  const yOf = (/** @type {number} */ ns) => 8 + ((high - Math.log10(ns)) / (high - low)) * (height - RULER_HEIGHT - 8);
  legend.replaceChildren(most ? "" : "no launches");
  if (!most) return;
  for (let power = low; power <= high; power++) {
    pen.fillStyle = color("line");
    pen.fillRect(LEFT, Math.round(yOf(10 ** power)), width, 1);
    pen.fillStyle = color("quiet");
    pen.fillText(duration(10 ** power).replace(/\.0+/, ""), 2, yOf(10 ** power));
  }
  drawRuler(pen, [first, last], LEFT, width - LEFT - 8, height - RULER_HEIGHT);
  for (const [name, mark] of Object.entries(MARKS)) {
    const calls = classes[content.launches.indexOf(name)];
    const drawn = new Uint8Array(width * height);
    const size = calls.length < FEW ? Math.max(mark.size, 4) : mark.size;
    pen.fillStyle = color(mark.color);
    for (const call of calls) {
      const [x, y] = [xOf(call) & ~1, yOf(own(call)) & ~1];
      if (!drawn[y * width + x]) pen.fillRect(x - size / 2, y - size / 2, size, size);
      drawn[y * width + x] = 1;
    }
    if (calls.length) legend.append(dot(mark.color), `${count(calls.length)} ${mark.label}`);
  }
  canvas.onclick = ({ offsetX, offsetY }) => {
    const distance = (/** @type {number} */ call) => Math.hypot(xOf(call) - offsetX, yOf(own(call)) - offsetY);
    const nearest = classes.flat().reduce((best, call) => (distance(call) < distance(best) ? call : best));
    if (distance(nearest) < REACH_PIXELS) goTo(nearest);
  };
}

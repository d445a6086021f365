// Turns a row into one line of pixels. The work follows the screen's width and not the trace's size.
import { firstAtLeast } from "./rows.js";

const WIDE_PIXELS = 3;
const FAINTEST = 0.22; // so that a lone slice shows, and a mostly idle pixel stays pale
const WAITING = 0.2;
const FADED = 0.4;
const HOST_CODE = 0.25;
const LIT_HOST_CODE = 0.55;

/**
 * @typedef {{ from: number, scale: number, width: number, colorOf: (event: number) => number, lit: Int32Array | null }} Frame
 * @typedef {{ index: number, left: number, right: number, workFrom: number, isLit: boolean }} Wide
 */

/**
 * @param {number} rgb
 * @param {number} opacity
 */
export const withOpacity = (rgb, opacity) => rgb | (Math.round(255 * opacity) << 24);

/**
 * Fills `body`, and `waits` where a call is waiting. Returns the slices that are wide enough to tell apart.
 * @param {Row} row
 * @param {Frame} frame
 * @param {Uint32Array} body
 * @param {Uint32Array} waits
 * @returns {Wide[]}
 */
export function rasterize({ event, start, end, busy, waited }, { from, scale, width, colorOf, lit }, body, waits) {
  const wide = [];
  let index = firstAtLeast(end, from);
  for (let x = 0; index < start.length; ) {
    x = Math.max(x, Math.floor((start[index] - from) * scale));
    if (x >= width) break;
    const right = (end[index] - from) * scale;
    if (right - x >= WIDE_PIXELS) {
      const isLit = !lit || lit[index + 1] > lit[index];
      const [rgb, strength] = [colorOf(event[index]), isLit ? 1 : FADED];
      const stop = Math.min(Math.round(right), width + 1);
      const waitsUntil = (start[index] + waited[index + 1] - waited[index] - from) * scale;
      const workFrom = Math.min(Math.max(Math.round(waitsUntil), x), stop);
      body.fill(withOpacity(rgb, WAITING * strength), x, workFrom);
      waits.fill(withOpacity(rgb, strength), x, workFrom);
      body.fill(withOpacity(rgb, strength), workFrom, stop);
      if (stop - workFrom > WIDE_PIXELS && stop <= width) body[stop - 1] = withOpacity(rgb, 0.4 * strength);
      wide.push({ index, left: x, right: stop, workFrom, isLit });
      x = stop;
      index++;
    } else {
      const [opens, closes] = [from + x / scale, from + (x + 1) / scale];
      const stop = Math.max(firstAtLeast(start, closes, index), index + 1);
      const whole = busy[stop] - busy[index];
      const inside = whole - Math.max(opens - start[index], 0) - Math.max(end[stop - 1] - closes, 0);
      const waiting = whole ? (waited[stop] - waited[index]) / whole : 0;
      const fullness = Math.min(Math.max(inside * scale, 0), 1) * (1 - waiting);
      // The slice that holds the middle of the pixel's busy time stands for it.
      const typical = Math.min(Math.max(firstAtLeast(busy, busy[index] + whole / 2, index) - 1, index), stop - 1);
      const rgb = colorOf(event[typical]);
      const isLit = !lit || lit[stop] > lit[index];
      const opacity = FAINTEST + (1 - FAINTEST) * fullness;
      body[x] = withOpacity(rgb, isLit ? Math.max(opacity, lit ? 0.8 : 0) : FADED * opacity);
      if (waiting > 0.5) waits[x] = withOpacity(rgb, isLit ? 1 : FADED);
      index = end[stop - 1] > closes ? stop - 1 : stop;
      x++;
    }
  }
  return wide;
}

/**
 * Fills the host gaps that are wide enough to point at, and returns them. A lit one shows however thin it is.
 * @param {Row} gaps
 * @param {Frame} frame
 * @param {{ rgb: number, litRgb: number, isLit: (index: number) => boolean }} paint
 * @param {Uint32Array} body
 */
export function fillGaps({ start, end }, { from, scale, width }, { rgb, litRgb, isLit }, body) {
  const wide = [];
  for (let index = firstAtLeast(end, from); (start[index] - from) * scale < width; index++) {
    const left = Math.max(Math.round((start[index] - from) * scale), 0);
    const right = Math.min(Math.round((end[index] - from) * scale), width + 1);
    const isWide = right - left >= WIDE_PIXELS;
    if (isLit(index)) body.fill(withOpacity(litRgb, LIT_HOST_CODE), left, Math.max(right - 1, left + 1));
    else if (isWide) body.fill(withOpacity(rgb, HOST_CODE), left, right - 1);
    if (isWide) wide.push({ index, left, right });
  }
  return wide;
}

/**
 * For the parts of a large trace that have only busy fractions.
 * @param {Column} bins from 0 to 255, over `span`
 * @param {Span} span
 * @param {Span} detailed the time to leave alone
 * @param {{ from: number, scale: number, width: number }} frame
 * @param {number} rgb
 * @param {Uint32Array} body
 */
export function shade(bins, span, detailed, { from, scale, width }, rgb, body) {
  for (let x = 0; x < width; x++) {
    const time = from + (x + 0.5) / scale;
    const busy = bins[Math.floor(((time - span[0]) / (span[1] - span[0])) * bins.length)];
    if (busy && (time < detailed[0] || time > detailed[1])) body[x] = withOpacity(rgb, 0.1 + (0.5 * busy) / 255);
  }
}

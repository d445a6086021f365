// Lays out and draws the rows.
import { drawCounter } from "./counters.js";
import { shortened, surface } from "./dom.js";
import { duration } from "./format.js";
import { fillGaps, rasterize, shade } from "./raster.js";
import { firstAtLeast } from "./rows.js";
import { drawRuler, RULER_HEIGHT } from "./ruler.js";
import { color, pixel } from "./theme.js";

const ROW_HEIGHTS = { ranges: 15, engine: 12, counter: 15, calls: 21, stream: 21, passes: 21, gaps: 21 };
const HEADING_HEIGHT = 20;
const CHARACTER_WIDTH = 6.3;
const NARROWEST_LABEL = 34;
const SHADES = [1, 0.84, 1.12, 0.72];
const REACH_PIXELS = 3;

/**
 * The width of the rows' names.
 * @param {HTMLCanvasElement} canvas
 */
export const gutterOf = (canvas) => (canvas.clientWidth < 520 ? 104 : 150);

export class Timeline {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Model} model
   * @param {View} view
   */
  constructor(canvas, model, view) {
    this.canvas = canvas;
    this.model = model;
    this.view = view;
    /** @type {Placed[]} */
    this.placed = [];
    this.height = 0;
    /** @type {Row | null} The row that the selection was made in, since an event can be in several. */
    this.chosenRow = null;
    this.scroll = 0;
    /** @type {import("./emphasis.js").Emphasis | null} */
    this.emphasis = null;
    this.strips = document.createElement("canvas");
  }

  /** @param {Row[]} rows */
  layOut(rows) {
    this.height = RULER_HEIGHT;
    this.placed = rows.map((row, index) => {
      const heading = row.group === rows[index - 1]?.group ? "" : row.group;
      const label = heading || row.track < 0 || row.track !== rows[index - 1].track ? row.label : "";
      const top = this.height + (heading ? HEADING_HEIGHT + 3 : label ? 3 : 0);
      const height = ROW_HEIGHTS[row.kind];
      this.height = top + height + 1;
      return { row, top, height, heading, label };
    });
  }

  get gutter() {
    return gutterOf(this.canvas);
  }

  get scale() {
    return (this.canvas.clientWidth - this.gutter) / (this.view.to - this.view.from);
  }

  /** @param {number} time */
  xOf(time) {
    return this.gutter + (time - this.view.from) * this.scale;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.view.from + (x - this.gutter) / this.scale;
  }

  /**
   * The recorded row of an event.
   * @param {number} event
   */
  placeOf(event) {
    const { track, lane } = this.model.events;
    return this.placed.find(({ row }) => !row.predicted && row.track === track[event] && row.lane === lane[event]);
  }

  /**
   * Every slice of an event: in its own row, in its engine's, and in the predicted ones.
   * @param {number} event
   * @returns {Slice[]}
   */
  slicesOf(event) {
    const { track, engine } = this.model.events;
    return this.placed
      .filter(({ row }) => row.track >= 0 && (row.track === track[event] || row.track === engine[event]))
      .map(({ row }) => ({ row, index: row.event.indexOf(event) }))
      .filter(({ index }) => index >= 0);
  }

  get selectedSlice() {
    const { selected, predicted } = this.view;
    const slices = this.slicesOf(selected).filter(({ row }) => row.kind !== "engine");
    const alike = slices.filter(({ row }) => row.predicted === predicted);
    return alike.find(({ row }) => row === this.chosenRow) ?? alike.at(-1) ?? slices.at(0);
  }

  /** @param {Row} row */
  placeOfRow(row) {
    return this.placed.find((at) => at.row === row);
  }

  /** @param {number} y */
  rowAt(y) {
    if (y < RULER_HEIGHT) return undefined;
    return this.placed.find(({ top, height }) => y + this.scroll >= top && y + this.scroll <= top + height)?.row;
  }

  /**
   * The event under a point or within a few pixels of it, or else the host code there.
   * @param {number} x
   * @param {number} y
   * @returns {Slice | null}
   */
  sliceAt(x, y) {
    const row = this.rowAt(y);
    if (!row || row.kind === "counter" || x < this.gutter) return null;
    const [time, reach] = [this.timeAt(x), REACH_PIXELS / this.scale];
    return nearestSlice(row, time, reach) ?? (row.gaps ? nearestSlice(row.gaps, time, 0) : null);
  }

  /**
   * @param {Row} row
   * @param {number} index
   */
  nameOf({ kind, event }, index) {
    const { content, events } = this.model;
    if (kind === "gaps") return content.timeline.gaps.labels[event[index]];
    return kind === "passes" ? "pass" : content.labels[events.name[event[index]]];
  }

  /** @returns {CanvasRenderingContext2D} */
  draw() {
    const { pen, width, height } = surface(this.canvas);
    const visible = this.placed.filter(
      (at) => at.top + at.height > this.scroll && at.top - HEADING_HEIGHT < this.scroll + height,
    );
    const wide = this.rasterizeRows(visible, Math.max(width - this.gutter, 1));
    pen.save();
    pen.translate(0, -this.scroll);
    pen.imageSmoothingEnabled = false;
    visible.forEach((at, line) => {
      const across = this.strips.width;
      if (at.row.kind === "counter") drawCounter(pen, this, at);
      pen.drawImage(this.strips, 0, 2 * line, across, 1, this.gutter, at.top, across, at.height);
      if (at.row.waited.at(-1))
        pen.drawImage(this.strips, 0, 2 * line + 1, across, 1, this.gutter, at.top + at.height - 2, across, 2);
      this.drawTitles(pen, at, width);
      for (const slice of wide[line].events) this.drawLabel(pen, at, slice);
      for (const gap of wide[line].gaps) this.drawGapLabel(pen, at, gap);
    });
    pen.restore();
    pen.fillStyle = color("card");
    pen.fillRect(0, 0, width, RULER_HEIGHT);
    drawRuler(pen, [this.view.from, this.view.to], this.gutter, width - this.gutter);
    return pen;
  }

  /**
   * Two lines of pixels for each row.
   * @param {Placed[]} visible
   * @param {number} width
   */
  rasterizeRows(visible, width) {
    const { content, events, overview } = this.model;
    const image = new ImageData(width, 2 * visible.length || 1);
    const pixels = new Uint32Array(image.data.buffer);
    const palette = content.kinds.flatMap((kind) => SHADES.map((shade) => pixel(kind, kind === "call" ? 1 : shade)));
    const gapColors = { rgb: pixel("host_code"), litRgb: pixel("bad") };
    const passColor = pixel("annotation");
    const colorOf = (/** @type {number} */ event) =>
      event < 0 ? passColor : palette[events.kind[event] * SHADES.length + (events.name[event] % SHADES.length)];
    const { span, window: detailed } = content.timeline;
    const scale = this.scale;
    const wide = visible.map(({ row }, line) => {
      if (row.kind === "counter") return { events: [], gaps: [] };
      const frame = { from: this.view.from, scale, width, colorOf, lit: this.emphasis?.along(row) ?? null };
      const [body, waits] = [2 * line, 2 * line + 1].map((at) => pixels.subarray(at * width, (at + 1) * width));
      if (detailed && !row.lane && !row.predicted && row.track >= 0) {
        const bins = overview.gpu.length;
        shade(
          overview.tracks.subarray(row.track * bins, (row.track + 1) * bins),
          span,
          detailed,
          frame,
          passColor,
          body,
        );
      }
      const isLit = (/** @type {number} */ index) => Boolean(row.gaps && this.emphasis?.hasGap(row.gaps, index));
      const gaps = row.gaps ? fillGaps(row.gaps, frame, { ...gapColors, isLit }, body) : [];
      return { gaps, events: rasterize(row, frame, body, waits) };
    });
    [this.strips.width, this.strips.height] = [image.width, image.height];
    this.strips.getContext("2d")?.putImageData(image, 0, 0);
    return wide;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Placed} at
   * @param {number} width
   */
  drawTitles(pen, { row, top, height, heading, label }, width) {
    if (heading) {
      pen.fillStyle = color("band");
      pen.fillRect(0, top - HEADING_HEIGHT - 1, width, HEADING_HEIGHT - 2);
      pen.fillStyle = color(row.predicted ? "good" : "text");
      pen.fillText(shortened(pen, heading, width - 12), 8, top - HEADING_HEIGHT / 2 - 1);
    }
    pen.fillStyle = color("quiet");
    pen.fillText(shortened(pen, label, this.gutter - 14), 10, top + height / 2 + 1);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Placed} at
   * @param {import("./raster.js").Wide} slice
   */
  drawLabel(pen, { row, top, height }, { index, left, right, workFrom, isLit }) {
    if (right - left < NARROWEST_LABEL || row.kind === "engine") return;
    const isWaiting = workFrom - left > right - workFrom;
    const [from, to] = isWaiting ? [left, workFrom] : [workFrom, right];
    const name = row.kind === "passes" ? duration(row.end[index] - row.start[index]) : this.nameOf(row, index);
    pen.fillStyle = isLit ? (isWaiting ? color("text") : "#fff") : color("quiet");
    this.write(pen, isWaiting ? `${name} waits` : name, [from, to], top + height / 2 + 1);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Placed} at
   * @param {{ index: number, left: number, right: number }} gap
   */
  drawGapLabel(pen, { row, top, height }, { index, left, right }) {
    if (!row.gaps || right - left < NARROWEST_LABEL) return;
    pen.fillStyle = color("text");
    this.write(pen, this.nameOf(row.gaps, index), [left, right], top + height / 2 + 1);
  }

  /**
   * Counts characters, since measuring each of a frame's labels would be slow.
   * @param {CanvasRenderingContext2D} pen
   * @param {string} text
   * @param {Span} pixels
   * @param {number} y
   */
  write(pen, text, [left, right], y) {
    const fits = Math.floor((right - left - 8) / CHARACTER_WIDTH);
    const shown = text.length > fits ? `${text.slice(0, fits - 1)}…` : text;
    // Wide letters are squeezed, or they would run into the next slice.
    if (fits > 2) pen.fillText(shown, this.gutter + left + 4, y, right - left - 6);
  }
}

/**
 * @param {Row} row
 * @param {number} time
 * @param {number} reach
 */
function nearestSlice(row, time, reach) {
  const next = firstAtLeast(row.end, time);
  const distance = (/** @type {number} */ i) => Math.max(row.start[i] - time, time - row.end[i], 0);
  const near = [next, next - 1].filter((i) => distance(i) <= reach).sort((a, b) => distance(a) - distance(b));
  return near.length ? { row, index: near[0] } : null;
}

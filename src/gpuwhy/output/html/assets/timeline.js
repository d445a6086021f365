// Lays out and draws the rows.
import { surface } from "./dom.js";
import { duration } from "./format.js";
import { rasterize, shade } from "./raster.js";
import { firstAtLeast } from "./rows.js";
import { drawRuler, RULER_HEIGHT } from "./ruler.js";
import { color, pixel } from "./theme.js";

export const GUTTER = 150;
const HEADING_HEIGHT = 20;
const CHARACTER_WIDTH = 6.3;
const NARROWEST_LABEL = 34;
const SHADES = [1, 0.84, 1.12, 0.72];
const REACH_PIXELS = 3;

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
      const label = heading || row.track !== rows[index - 1].track ? row.label : "";
      const top = this.height + (heading ? HEADING_HEIGHT + 3 : label ? 3 : 0);
      const height = row.kind === "ranges" ? 15 : row.kind === "engine" ? 12 : 21;
      this.height = top + height + 1;
      return { row, top, height, heading, label };
    });
  }

  get scale() {
    return (this.canvas.clientWidth - GUTTER) / (this.view.to - this.view.from);
  }

  /** @param {number} time */
  xOf(time) {
    return GUTTER + (time - this.view.from) * this.scale;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.view.from + (x - GUTTER) / this.scale;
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
   * The slice under a point, or one within a few pixels of it.
   * @param {number} x
   * @param {number} y
   */
  sliceAt(x, y) {
    const row = this.placed.find(({ top, height }) => y + this.scroll >= top && y + this.scroll <= top + height)?.row;
    if (!row || x < GUTTER || y < RULER_HEIGHT) return null;
    const time = this.timeAt(x);
    const next = firstAtLeast(row.end, time);
    const distance = (/** @type {number} */ i) => Math.max(row.start[i] - time, time - row.end[i], 0) * this.scale;
    const near = [next, next - 1].filter((i) => distance(i) <= REACH_PIXELS).sort((a, b) => distance(a) - distance(b));
    return near.length ? { row, index: near[0] } : null;
  }

  /** @returns {CanvasRenderingContext2D} */
  draw() {
    const { pen, width, height } = surface(this.canvas);
    const visible = this.placed.filter(
      (at) => at.top + at.height > this.scroll && at.top - HEADING_HEIGHT < this.scroll + height,
    );
    const wide = this.rasterizeRows(visible, Math.max(width - GUTTER, 1));
    pen.save();
    pen.translate(0, -this.scroll);
    pen.imageSmoothingEnabled = false;
    visible.forEach((at, line) => {
      const across = this.strips.width;
      pen.drawImage(this.strips, 0, 2 * line, across, 1, GUTTER, at.top, across, at.height);
      if (at.row.kind === "calls")
        pen.drawImage(this.strips, 0, 2 * line + 1, across, 1, GUTTER, at.top + at.height - 2, across, 2);
      this.drawTitles(pen, at, width);
      for (const slice of wide[line]) this.drawLabel(pen, at, slice);
    });
    pen.restore();
    pen.fillStyle = color("card");
    pen.fillRect(0, 0, width, RULER_HEIGHT);
    drawRuler(pen, [this.view.from, this.view.to], GUTTER, width - GUTTER);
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
    const passColor = pixel("annotation");
    const colorOf = (/** @type {number} */ event) =>
      event < 0 ? passColor : palette[events.kind[event] * SHADES.length + (events.name[event] % SHADES.length)];
    const { span, window: detailed } = content.timeline;
    const scale = this.scale;
    const wide = visible.map(({ row }, line) => {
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
      return rasterize(row, frame, body, waits);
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
      pen.fillText(heading, 8, top - HEADING_HEIGHT / 2 - 1);
    }
    pen.fillStyle = color("quiet");
    pen.fillText(label, 14, top + height / 2 + 1, GUTTER - 18);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Placed} at
   * @param {import("./raster.js").Wide} slice
   */
  drawLabel(pen, { row, top, height }, { index, left, right, workFrom, isLit }) {
    if (right - left < NARROWEST_LABEL || row.kind === "engine") return;
    const { content, events } = this.model;
    const event = row.event[index];
    const isWaiting = workFrom - left > right - workFrom;
    const [from, to] = isWaiting ? [left, workFrom] : [workFrom, right];
    const name = event < 0 ? duration(row.end[index] - row.start[index]) : content.labels[events.name[event]];
    const text = isWaiting ? `${name} waits` : name;
    const fits = Math.floor((to - from - 8) / CHARACTER_WIDTH);
    pen.fillStyle = isLit ? (isWaiting ? color("text") : "#fff") : color("quiet");
    if (fits > 2)
      pen.fillText(text.length > fits ? `${text.slice(0, fits - 1)}…` : text, GUTTER + from + 4, top + height / 2 + 1);
  }
}

// The state of the timeline, and what can be done to it.
import { comparedRows } from "./compare.js";
import { panelOf } from "./details.js";
import { byId, canvasOf } from "./dom.js";
import { emphasize, involving, matching } from "./emphasis.js";
import { count } from "./format.js";
import { saveFragment, viewFromFragment } from "./fragment.js";
import { jumpToSelection, jumpToSpan, revealSelection } from "./jumps.js";
import { drawMinimap } from "./minimap.js";
import { drawMeasure, drawSelection } from "./overlays.js";
import { picked } from "./picks.js";
import { isActiveIn } from "./rows.js";
import { neighbour, nextLit, nextLitGap } from "./stepping.js";
import { Timeline } from "./timeline.js";
import { refreshTooltip } from "./tooltip.js";
import { unpack } from "./unpack.js";

const SHORTEST_VIEW_NS = 50;
const MARGIN = 0.06;
const SAVE_AFTER_MS = 150;
const HEIGHTS = [300, 640];
export const CLEARED = { selected: -1, finding: "", compare: false, critical: false, query: "" };

export class Viewer {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.view = viewFromFragment(model);
    this.timeline = new Timeline(canvasOf("timeline"), model, this.view);
    /** @type {Set<Row>} */
    this.seenRows = new Set();
    /** @type {Span | null} */
    this.measured = null;
    /** @type {Record<"change" | "move" | "restyle", ((view: View) => void)[]>} */
    this.listeners = { change: [], move: [], restyle: [] };
    this.frame = 0;
    this.saving = 0;
    this.changes = 0;
    this.showing = Promise.resolve();
    this.panelHeight = HEIGHTS[0];
  }

  /**
   * "change" follows a new selection, finding or search, "move" each drawn frame, and "restyle" a new size or theme.
   * @param {keyof Viewer["listeners"]} occasion
   * @param {(view: View) => void} listener
   */
  on(occasion, listener) {
    this.listeners[occasion].push(listener);
  }

  /** @param {keyof Viewer["listeners"]} occasion */
  tell(occasion) {
    for (const listener of this.listeners[occasion]) listener(this.view);
  }

  restyle() {
    this.fitHeight();
    this.redraw();
    this.tell("restyle");
  }

  /**
   * Lights exactly the events of a table's row or a plot's dot, or the gaps of a flame graph's frame, and goes to the first.
   * @param {string} view
   * @param {number} place
   */
  async pick(view, place) {
    await this.change({ ...CLEARED, pick: `${view}-${place}` });
    await this.findNext(1);
    this.focus();
    this.scrollPage();
  }

  /** What the panel is about. */
  get subject() {
    const { selected, predicted, finding, compare } = this.view;
    return [selected, predicted, finding, compare].join();
  }

  get finding() {
    return this.model.content.findings.find(({ kind }) => kind === this.view.finding);
  }

  /**
   * For anything beyond moving in time.
   * @param {Partial<View>} changes
   */
  async change(changes = {}) {
    const { view } = this;
    const keeps = (/** @type {(keyof View)[]} */ ...keys) => this.changes > 0 && keys.every((key) => !(key in changes));
    const keepsRows = keeps("finding", "compare");
    const keepsEmphasis = keeps("finding", "compare", "critical", "query", "pick");
    const shownBefore = this.subject;
    Object.assign(view, "selected" in changes && { predicted: false }, changes);
    view.predicted &&= view.compare;
    if ("selected" in changes) this.measured = null;
    if (!keepsEmphasis && this.changes > 0) view.pick = changes.pick ?? "";
    this.changes++;
    // Unpacking takes time, and an earlier change must not be shown after a later one.
    const show = () => this.showChange(keepsRows, keepsEmphasis, shownBefore);
    this.showing = this.showing.then(show, show);
    await this.showing;
  }

  /**
   * @param {boolean} keepsRows
   * @param {boolean} keepsEmphasis
   * @param {string} shownBefore
   */
  async showChange(keepsRows, keepsEmphasis, shownBefore) {
    const { model, view, timeline } = this;
    const after = view.compare && this.finding?.predicted;
    if (!keepsRows) timeline.layOut(after ? await comparedRows(model, after) : this.shownRows);
    if (!keepsEmphasis) timeline.emphasis = await this.emphasis();
    byId("details").replaceChildren(...panelOf(this));
    if (this.subject !== shownBefore) byId("details").scrollTop = 0;
    byId("critical").ariaPressed = String(view.critical);
    /** @type {HTMLInputElement} */ (byId("search")).value = view.query;
    this.tell("change");
    this.fitHeight();
    this.show(view.from, view.to);
  }

  get shownRows() {
    return this.model.rows.filter((row) => this.seenRows.has(row));
  }

  /** A row appears once it has something in view, and then stays, so that rows do not jump back and forth. */
  showActiveRows() {
    const { model, view, seenRows } = this;
    const before = seenRows.size;
    for (const row of model.rows) {
      if (seenRows.has(row)) continue;
      const isSummarized = model.content.timeline.window && !row.lane && row.track >= 0;
      if (isSummarized || isActiveIn(row, [view.from, view.to])) seenRows.add(row);
    }
    if (seenRows.size === before || (view.compare && this.finding?.predicted)) return;
    this.timeline.layOut(this.shownRows);
    this.fitHeight();
  }

  async emphasis() {
    const { model, view, finding } = this;
    const pick = view.pick ? await picked(model, view.pick) : null;
    const found = view.query ? matching(model, view.query) : pick?.emphasis;
    const matches = found?.size;
    const [prefix, suffix] = [pick ? `${pick.label}: ` : "", matches ? " · Enter for the next" : ""];
    byId("matches").textContent = matches === undefined ? "" : `${prefix}${count(matches)} found${suffix}`;
    if (found) return found;
    if (view.critical) return emphasize(model, (event) => model.events.critical[event] > 0);
    return finding && !view.compare ? involving(model, await unpack(finding.calls)) : null;
  }

  fitHeight() {
    const room = Math.min(HEIGHTS[1], 0.62 * innerHeight);
    const panel = byId("details");
    // The panel grows to hold its text, and never shrinks, so that the views below do not jump back and forth.
    const isPanelBeside = panel.offsetLeft > byId("charts").offsetLeft;
    if (isPanelBeside && panel.scrollHeight > panel.clientHeight)
      this.panelHeight = Math.max(this.panelHeight, panel.scrollHeight - byId("minimap").offsetHeight);
    const least = isPanelBeside ? Math.max(Math.min(this.panelHeight, room), HEIGHTS[0]) : 0;
    const height = Math.max(Math.min(this.timeline.height + 8, room), least);
    byId("panes").style.setProperty("--timeline-height", `${Math.round(height)}px`);
    byId("spacer").style.height = `${Math.max(this.timeline.height + 8 - height, 0)}px`;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const [first, last] = this.model.content.timeline.span;
    const length = Math.min(
      Math.max(to - from, SHORTEST_VIEW_NS),
      (1 + 2 * MARGIN) * Math.max(last - first, SHORTEST_VIEW_NS),
    );
    const inset = Math.min((0.5 - MARGIN) * length, (last - first) / 2);
    const middle = Math.min(Math.max((from + to) / 2, first + inset), last - inset);
    [this.view.from, this.view.to] = [middle - length / 2, middle + length / 2];
    this.showActiveRows();
    this.redraw();
    clearTimeout(this.saving);
    this.saving = setTimeout(() => saveFragment(this.view), SAVE_AFTER_MS);
  }

  /** @param {Span} span */
  frameSpan([from, to]) {
    this.show(from - MARGIN * (to - from), to + MARGIN * (to - from));
  }

  /**
   * @param {number} factor above 1 zooms out
   * @param {number} fixed the time that stays where it is
   */
  zoom(factor, fixed) {
    const { from, to } = this.view;
    const allowed = Math.max(factor, SHORTEST_VIEW_NS / (to - from));
    this.show(fixed + (from - fixed) * allowed, fixed + (to - fixed) * allowed);
  }

  /** @param {number} ns */
  pan(ns) {
    this.show(this.view.from + ns, this.view.to + ns);
  }

  /**
   * Selects an event and brings it into view. That ends a comparison which does not draw it.
   * @param {number} event
   */
  async goTo(event) {
    const endsComparison = this.view.compare && !this.timeline.slicesOf(event).length;
    await this.change({ selected: event, ...(endsComparison && { compare: false }) });
    jumpToSelection(this);
  }

  /**
   * Selects what was pointed at. Host code is no event, so it is measured instead.
   * @param {Slice | null} slice
   */
  async selectSlice(slice) {
    const { row, index } = slice ?? { row: null, index: 0 };
    const selected = row && row.kind !== "gaps" ? row.event[index] : -1;
    this.timeline.chosenRow = row;
    await this.change({ selected, predicted: selected >= 0 && Boolean(row?.predicted) });
    if (row && selected < 0) this.measured = [row.start[index], row.end[index]];
  }

  /**
   * @param {number} right
   * @param {number} down
   */
  async step(right, down) {
    const slice = neighbour(this.timeline, right, down);
    if (!slice) return;
    await this.selectSlice(slice);
    jumpToSelection(this);
  }

  focus() {
    this.timeline.canvas.focus({ preventScroll: true });
  }

  /** The rows come before the panel, where the window cannot hold both. */
  scrollPage() {
    for (const id of ["viewer", "charts", "toolbar"]) byId(id).scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {Finding} finding
   * @param {boolean} compare
   */
  async choose(finding, compare) {
    await this.change({ ...CLEARED, finding: finding.kind, compare, selected: compare ? -1 : finding.worst });
    this.seenRows.clear();
    this.frameSpan(compare && finding.predicted ? finding.predicted.focus : finding.focus);
    revealSelection(this);
  }

  /** @param {number} direction 1 for the next match, and -1 for the one before */
  async findNext(direction) {
    const next = nextLit(this.timeline, direction);
    if (next >= 0) return this.goTo(next);
    const gap = nextLitGap(this.timeline, this.measured, direction);
    if (!gap) return;
    await this.selectSlice(gap);
    jumpToSpan(this, [gap.start, gap.row.end[gap.index]]);
    revealSelection(this, gap.calls);
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { timeline, view } = this;
    this.frame = 0;
    timeline.scroll = byId("scroller").scrollTop;
    const pen = timeline.draw();
    if (view.selected >= 0) drawSelection(pen, timeline, view.selected);
    if (this.measured) drawMeasure(pen, timeline, this.measured);
    drawMinimap(canvasOf("minimap"), this.model, view);
    this.tell("move");
    refreshTooltip();
  }
}

// The side panel: an event's explanation, a finding's advice, or else an introduction.
import { elementsOf } from "./blocks.js";
import { button, dot, el } from "./dom.js";
import { duration } from "./format.js";
import { filled } from "./forms.js";

/** @typedef {import("./viewer.js").Viewer} Viewer */
const LONGEST_BUTTON = 28;
// A name is given in full if its label leaves out this many characters.
const LEFT_OUT = 20;

/**
 * All that the panel shows for the viewer's selection and finding.
 * @param {Viewer} viewer
 */
export function panelOf(viewer) {
  const { finding } = viewer;
  const { selected, compare } = viewer.view;
  const comparison = compare ? finding?.predicted : null;
  const sections = [];
  if (comparison && selected < 0) sections.push(elementsOf(comparison.blocks));
  const advised = selected < 0 || (selected === finding?.worst && !comparison) ? finding : undefined;
  if (advised) sections.push(findingDetails(advised));
  if (comparison && selected >= 0) sections.push(predictedTimes(viewer, selected, comparison));
  if (selected >= 0) sections.push(...eventSections(viewer, selected, advised));
  const shown = sections.filter((parts) => parts.length);
  return shown.length ? shown.flatMap((parts, index) => (index ? [el("hr"), ...parts] : parts)) : introduction();
}

/**
 * One event's form with its figures, and its note.
 * @param {Model} model
 * @param {number} event
 * @param {Finding} [advised] the finding whose advice stands above already
 */
export function explanationOf(model, event, advised) {
  const { content, events, panel } = model;
  const isNews = (/** @type {Block} */ block) => !("adviceOf" in block) || block.adviceOf !== advised?.kind;
  const form = content.panel.forms[panel.form[event]].filter(isNews);
  const [title, ...rest] = elementsOf(form, (text) => filled(model, event, text));
  const [name, label] = [content.names, content.labels].map((texts) => texts[events.name[event]]);
  title.prepend(dot(content.kinds[events.kind[event]]));
  if (events.correlation[event] >= 0) title.append(el("span.quiet", ` @${events.correlation[event]}`));
  const fullName = name.length > label.length + LEFT_OUT ? [el("p.quiet", name)] : [];
  return [title, ...rest, ...elementsOf(content.panel.notes[panel.note[event]] ?? []), ...fullName];
}

/**
 * An event with the way back to its cause, and after a call the last activity that it launched.
 * @param {Viewer} viewer
 * @param {number} event
 * @param {Finding} [advised]
 */
function eventSections(viewer, event, advised) {
  const { model } = viewer;
  const { content, events } = model;
  const parts = explanationOf(model, event, advised);
  if (events.cause[event]) {
    const cause = event + events.cause[event];
    const label = content.labels[events.name[cause]].slice(0, LONGEST_BUTTON);
    const back = button(`← ${label}`, () => viewer.goTo(cause));
    parts.push(el("p", back, " ", el("kbd", "B")));
  }
  const launches = content.kinds[events.kind[event]] === "call" && events.partner[event];
  return launches ? [parts, explanationOf(model, event + events.partner[event])] : [parts];
}

/**
 * An event's length in each half of a comparison. What follows in the panel is about the recording.
 * @param {Viewer} viewer
 * @param {number} event
 * @param {Comparison} comparison
 */
function predictedTimes({ model, timeline }, event, { recordedTitle, recordedNote }) {
  const predicted = timeline.slicesOf(event).filter(({ row }) => row.predicted);
  const rows = [
    [recordedTitle, duration(model.events.length[event])],
    ...predicted.map(({ row, index }) => [row.group, duration(row.end[index] - row.start[index])]),
  ];
  return elementsOf([
    { text: model.content.labels[model.events.name[event]], style: "heading" },
    { rows, align: "<>", hasHeader: false },
    { text: recordedNote, style: "dim" },
  ]);
}

/** @param {Finding} finding */
function findingDetails(finding) {
  return [
    el("h3", finding.title),
    ...(finding.elsewhere ? [el("p.bad", finding.elsewhere)] : []),
    el("p", finding.where ? el("b", `At ${finding.where}. `) : "", finding.evidence),
    el("p", `${finding.advice} Assumes ${finding.assumption}.`),
    el("pre.bad", finding.before.replace(/^/gm, "- ")),
    el("pre.good", finding.after.replace(/^/gm, "+ ")),
  ];
}

function introduction() {
  const key = (/** @type {string} */ name) => el("kbd", name);
  return [
    el("h3", "Click anything to see why"),
    el("p", "A call splits into waiting and its own work. Waiting is drawn pale, with a line under it."),
    el("p", "A kernel or copy says what held its start back. Arrows lead from the causes."),
    el(
      "p.quiet",
      ...[key("B"), "walks back along the causes, ", key("F"), "zooms to the selection, "],
      ...[key("C"), "lights the critical path, and ", key("Esc"), "clears. "],
      "In the timeline, the arrow keys select the next event.",
    ),
  ];
}

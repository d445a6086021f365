// The views around the timeline. One that the trace has no data for is left out.
import { elementsOf } from "./blocks.js";
import { byId, card, el } from "./dom.js";
import { flameGraph } from "./flame_graph.js";
import { launchCard } from "./launches.js";
import { roofline } from "./roofline.js";
import { stepStrip } from "./step_strip.js";
import { sortableTable } from "./tables.js";

/** @typedef {import("./viewer.js").Viewer} Viewer */

/**
 * @param {Operators} operators
 * @param {Viewer} viewer
 */
function operatorParts(operators, viewer) {
  const table = el(
    "div",
    sortableTable(operators, (row) => viewer.pick("operators", row)),
    ...operators.notes.map((note) => el("p.quiet", note)),
  );
  const plot = operators.roofline ? roofline(operators.roofline, (point) => viewer.pick("roofline", point)) : false;
  return [el("p", operators.summary), el("p.note", operators.warning), el("div.beside", plot, table)];
}

/** @param {Viewer} viewer */
export async function showSideViews(viewer) {
  const { sideViews, labels, names, overlap } = viewer.model.content;
  const { steps, flame, operators } = sideViews;
  const totalsCard = (/** @type {"activities" | "calls"} */ id) => {
    const totals = sideViews[id];
    if (!totals) return null;
    const texts = (/** @type {string[]} */ all) => totals.names.map((name) => all[name]);
    const table = { ...totals, labels: texts(labels), names: texts(names) };
    return card(id, totals, [sortableTable(table, (row) => viewer.pick(id, row))]);
  };
  const wide = [
    steps && card("steps", steps, await stepStrip(steps, viewer)),
    flame && card("flame", flame, flameGraph(flame, viewer)),
    operators && card("operators", operators, operatorParts(operators, viewer)),
  ];
  const paired = [
    totalsCard("activities"),
    totalsCard("calls"),
    launchCard(viewer),
    overlap.length ? card("overlap", { title: "Overlap of copies and kernels", note: "" }, elementsOf(overlap)) : null,
  ];
  byId("viewer").after(...wide.filter((view) => view !== null));
  byId("tables").append(...paired.filter((view) => view !== null));
}

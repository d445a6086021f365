// The top of the page: the verdict, the critical path and the findings.
import { button, byId, dot, el } from "./dom.js";
import { duration, percent } from "./format.js";

/** @param {string} text */
const withUnitsAttached = (text) => text.replace(/(?<=\d) (?=[nµm]?s\b)/g, "\u00a0");

/** @param {Content} content */
export function showVerdict({ verdict, path, pathTitle }) {
  byId("verdict").append(el("h1", verdict[0]), ...verdict.slice(1).map((line) => el("p.quiet", line)));
  const whole = path.reduce((sum, part) => sum + part.ns, 0);
  const bars = path.map(({ category, label, ns }) => {
    const bar = el("div");
    bar.style.cssText = `flex: ${ns / whole}; background: var(--${category})`;
    bar.title = `${label}: ${duration(ns)}`;
    return bar;
  });
  const legend = path
    .filter(({ ns }) => 200 * ns >= whole)
    .map(({ category, label, ns }) =>
      el("span", dot(category), `${label} `, el("b", percent(ns, whole)), el("span.quiet", ` ${duration(ns)}`)),
    );
  byId("path").append(
    el("div.bar", ...bars),
    el("div.legend", el("span.quiet", `${pathTitle} (critical path)`), ...legend),
  );
}

/**
 * Returns what marks the chosen one.
 * @param {Content} content
 * @param {(finding: Finding, compare: boolean) => void} choose
 */
export function showFindings({ findings, findingsTitle, notes }, choose) {
  const major = findings.filter((finding) => !finding.is_minor);
  let number = 0;
  const cards = major.map((finding) => {
    // An alternative follows the finding that it could replace, and takes no number of its own, as in the terminal.
    const heading = finding.alternative_to ? `Or: ${finding.title}` : `${++number}. ${finding.title}`;
    const compare = button("Before and after", () => choose(finding, compare.ariaPressed !== "true"));
    const card = el(
      "div.card.finding",
      el("div", el("h3", heading), el("p.good", withUnitsAttached(finding.saving))),
      Boolean(finding.predicted) && compare,
    );
    card.tabIndex = 0;
    card.onclick = () => choose(finding, false);
    card.onkeydown = (event) => {
      if (event.target !== card || !["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      choose(finding, false);
    };
    return { finding, card, compare };
  });
  const minor = findings
    .filter((finding) => finding.is_minor)
    .map((finding) => button(finding.title, () => choose(finding, false)));
  for (const chip of minor) chip.classList.add("minor");
  byId("findings").append(
    el("h2", findingsTitle),
    el("div.cards", ...cards.map(({ card }) => card)),
    el("p", notes.join(" "), minor.length > 0 && el("span.quiet", " Also\u00a0seen:"), ...minor),
  );
  return (/** @type {View} */ view) => {
    for (const { finding, card, compare } of cards) {
      card.ariaCurrent = String(finding.kind === view.finding);
      compare.ariaPressed = String(finding.kind === view.finding && view.compare);
    }
  };
}

// Totals by name, sortable by any column.
import { byId, el } from "./dom.js";
import { count, duration } from "./format.js";

const MOST_ROWS = 500;

/**
 * @param {HTMLElement} holder
 * @param {Content} content
 * @param {Total[]} totals
 * @param {Record<string, string>} titles by key
 * @param {(label: string) => void} search
 */
function sortable(holder, { labels, names }, totals, titles, search) {
  const body = el("tbody");
  const text = (/** @type {string} */ key, /** @type {number} */ value) =>
    key === "name" ? labels[value] : key.endsWith("ns") ? (value ? duration(value) : "–") : count(value);
  const fill = () => {
    const rows = totals.slice(0, MOST_ROWS).map((total) => {
      const row = el("tr", ...Object.keys(titles).map((key) => el("td", text(key, total[key]))));
      row.title = names[total.name];
      row.onclick = () => search(labels[total.name]);
      return row;
    });
    body.replaceChildren(
      ...rows,
      ...(totals.length > MOST_ROWS ? [el("tr", el("td.quiet", `and ${count(totals.length - MOST_ROWS)} more`))] : []),
    );
  };
  const headers = Object.entries(titles).map(([key, title]) => {
    const header = el("th", title);
    header.onclick = () => {
      const sign = (header.ariaSort ? header.ariaSort === "descending" : key === "name") ? 1 : -1;
      for (const other of headers) other.ariaSort = null;
      header.ariaSort = sign > 0 ? "ascending" : "descending";
      totals.sort((a, b) => sign * (key === "name" ? labels[a.name].localeCompare(labels[b.name]) : a[key] - b[key]));
      fill();
    };
    return header;
  });
  fill();
  holder.append(el("table", el("thead", el("tr", ...headers)), body));
}

/**
 * @param {Content} content
 * @param {(label: string) => void} search
 */
export function showTables(content, search) {
  const activities = content.activities.map((total) => ({ ...total, mean_ns: total.ns / total.count }));
  const ofActivities = { name: "name", count: "runs", ns: "time", mean_ns: "each", critical_ns: "on critical path" };
  sortable(byId("activities"), content, activities, ofActivities, search);
  const ofCalls = {
    name: "name",
    calls: "calls",
    total_ns: "time",
    waiting_ns: "waiting",
    transfer_ns: "transfer",
    overhead_ns: "own",
  };
  sortable(byId("calls"), content, content.calls, ofCalls, search);
  byId("overlap").textContent = content.overlap.join("\n");
}

// A pick is a row of a table, a dot of the roofline or a frame of the flame graph. The address names it by its view and
// place, as in "calls-3".
import { Emphasis, emphasize } from "./emphasis.js";
import { unpack } from "./unpack.js";

/**
 * What a view calls each of its places, and the place of each event.
 * @param {Content} content
 * @param {string} view
 */
function placesOf({ sideViews, labels }, view) {
  const { operators, activities, calls } = sideViews ?? {};
  const plot = operators?.roofline;
  if (view === "operators") return operators && { labels: operators.labels, ofEvent: operators.rowOfEvent };
  if (view === "roofline") return plot && { labels: plot.points.map(({ name }) => name), ofEvent: plot.pointOfEvent };
  const totals = view === "calls" ? calls : view === "activities" && activities;
  return totals && { labels: totals.names.map((name) => labels[name]), ofEvent: totals.rowOfEvent };
}

/**
 * @param {Model} model
 * @param {number} place
 */
async function pickedFrame({ content, events }, place) {
  const flame = content.sideViews?.flame;
  const frame = flame?.frames[place];
  if (!frame) return null;
  const gaps = new Set((await unpack(flame.gaps)).subarray(frame.firstGap, frame.stopGap));
  return { label: frame.label, emphasis: new Emphasis(new Uint8Array(events.start.length), gaps) };
}

/**
 * The label and the events or gaps of a pick, or null if the page has no such pick.
 * @param {Model} model
 * @param {string} pick
 */
export async function picked(model, pick) {
  const [view, number] = pick.split("-");
  if (view === "flame") return pickedFrame(model, Number(number));
  const [places, place] = [placesOf(model.content, view), Number(number)];
  if (!places || !(place in places.labels)) return null;
  const ofEvent = await unpack(places.ofEvent);
  return { label: places.labels[place], emphasis: emphasize(model, (event) => ofEvent[event] === place) };
}

// Sorts events into the rows that the timeline draws.

/**
 * The first index from `low` whose value is at least `wanted`.
 * @param {Column} sorted
 * @param {number} wanted
 */
export function firstAtLeast(sorted, wanted, low = 0) {
  // Galloping, since the next pixel's slices are usually near.
  let high = low;
  for (let step = 1; high < sorted.length && sorted[high] < wanted; step *= 2) {
    low = high + 1;
    high += step;
  }
  high = Math.min(high, sorted.length);
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * @param {Track[]} tracks
 * @param {Columns} slices in any order; a track of -1 leaves one out
 * @returns {Row[]}
 */
export function rowsOf(tracks, { track, lane, start, length, waiting, event }, predicted = false) {
  /** @type {number[][]} */
  const sizes = tracks.map(() => []);
  for (let i = 0; i < track.length; i++) {
    if (track[i] >= 0) sizes[track[i]][lane[i]] = (sizes[track[i]][lane[i]] ?? 0) + 1;
  }
  const rows = sizes.map((lanes, index) =>
    Array.from(lanes, (size = 0, depth) => ({
      track: index,
      lane: depth,
      group: tracks[index].group,
      label: tracks[index].name,
      kind: tracks[index].kind,
      predicted,
      event: new Int32Array(size),
      start: new Float64Array(size),
      end: new Float64Array(size),
      busy: new Float64Array(size + 1),
      waited: new Float64Array(size + 1),
    })),
  );
  const filled = sizes.map((lanes) => new Int32Array(lanes.length));
  for (let i = 0; i < track.length; i++) {
    if (track[i] < 0) continue;
    const row = rows[track[i]][lane[i]];
    const at = filled[track[i]][lane[i]]++;
    row.event[at] = event ? event[i] : i;
    row.start[at] = start[i];
    row.end[at] = start[i] + length[i];
    row.busy[at + 1] = row.busy[at] + length[i];
    row.waited[at + 1] = row.waited[at] + waiting[i];
  }
  return rows.flat().map(inTimeOrder);
}

/**
 * Drawing and pointing search a row by time. Most rows come in order, but not those with events of several tables.
 * @param {Row} row
 * @returns {Row}
 */
function inTimeOrder(row) {
  const { event, start, end, waited } = row;
  let ordered = 1;
  while (ordered < start.length && start[ordered] >= end[ordered - 1]) ordered++;
  if (ordered >= start.length) return row;
  const order = event.map((_, i) => i).sort((a, b) => start[a] - start[b] || end[a] - end[b]);
  const runningTotal = (/** @type {(i: number) => number} */ amount) => {
    const totals = new Float64Array(order.length + 1);
    for (let at = 0; at < order.length; at++) totals[at + 1] = totals[at] + amount(order[at]);
    return totals;
  };
  return {
    ...row,
    event: order.map((i) => event[i]),
    start: start.map((_, at) => start[order[at]]),
    end: end.map((_, at) => end[order[at]]),
    busy: runningTotal((i) => end[i] - start[i]),
    waited: runningTotal((i) => waited[i + 1] - waited[i]),
  };
}

/**
 * @param {Track[]} tracks
 * @param {Columns} events
 * @param {Columns} gaps the named host code, which lies between the calls of a thread's first lane
 * @param {Row[]} counters which follow the other rows of their GPU
 */
export function recordedRows(tracks, events, gaps, counters) {
  const copies = rowsOf(tracks, { ...events, track: events.engine, lane: events.engineLane });
  const rows = [...rowsOf(tracks, events), ...copies].sort((a, b) => a.track - b.track);
  const zeros = new Int8Array(gaps.start.length);
  for (const named of rowsOf(tracks, { ...gaps, lane: zeros, waiting: zeros })) {
    const calls = rows.find(({ track }) => track === named.track);
    const event = named.event.map((gap) => gaps.place[gap]);
    if (calls) calls.gaps = { ...named, kind: "gaps", event, number: named.event };
  }
  return rows.flatMap((row, index) =>
    row.group === rows[index + 1]?.group ? [row] : [row, ...counters.filter(({ group }) => group === row.group)],
  );
}

/**
 * @param {Row} row
 * @param {Span} span
 */
export function isActiveIn(row, [from, to]) {
  return [row, row.gaps].some((one) => one && one.start[firstAtLeast(one.end, from)] <= to);
}

// What content.py and timeline_data.py put into the page. Times are nanoseconds.

type Span = [number, number];
type Column = Float64Array | Int32Array | Int16Array | Int8Array | Uint8Array;
type Columns = Record<string, Column>;
type Packed = { length: number; base: number; planes: number; steps: boolean; data: string };
type PackedColumns = Record<string, Packed>;
type PackedCounters = { group: string; samples: PackedColumns; percents: PackedColumns };
type Track = { group: string; name: string; kind: "ranges" | "calls" | "stream" | "engine" };

type Finding = Record<
  "kind" | "title" | "saving" | "evidence" | "advice" | "assumption" | "before" | "after",
  string
> & {
  where: string | null;
  alternative_to: string | null;
  is_minor: boolean;
  worst: number;
  focus: Span;
  calls: Packed;
  elsewhere: string;
  predicted: Comparison | null;
};

type Content = Record<"verdict" | "notes" | "names" | "labels" | "kinds", string[]> &
  Record<"pathTitle" | "findingsTitle" | "windowNote", string> & {
    path: { category: string; label: string; ns: number }[];
    findings: Finding[];
    overlap: Block[];
    panel: PanelContent;
    sideViews: SideViews;
    home: Span;
    job?: Job;
    timeline: {
      span: Span;
      window: Span | null;
      tracks: Track[];
      events: PackedColumns;
      waitedFor: PackedColumns;
      overview: PackedColumns;
      gaps: { slices: PackedColumns; labels: string[]; notes: string[] };
      counters: PackedCounters[];
    };
  };

type Model = { content: Content; events: Columns; waitedFor: Columns; overview: Columns; panel: Columns; rows: Row[] };

// One lane of a track. Its slices do not overlap, and `busy` and `waited` are running totals.
// In a row of gaps, `event` is an index into their labels, and `number` is a gap's place among those of all rows.
// A counter has a `percent` for each slice, or -1 if unknown.
type Row = {
  track: number;
  lane: number;
  group: string;
  label: string;
  kind: Track["kind"] | "passes" | "gaps" | "counter";
  predicted: boolean;
  event: Int32Array;
  start: Float64Array;
  end: Float64Array;
  busy: Float64Array;
  waited: Float64Array;
  gaps?: Row;
  number?: Int32Array;
  percent?: Column;
};
type Slice = { row: Row; index: number };

type Placed = { row: Row; top: number; height: number; heading: string; label: string };

// What the URL's fragment keeps.
type View = {
  from: number;
  to: number;
  selected: number;
  predicted: boolean;
  finding: string;
  compare: boolean;
  critical: boolean;
  query: string;
  pick: string;
};

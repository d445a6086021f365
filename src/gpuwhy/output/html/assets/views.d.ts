// What side_views.py puts into the page. Times are nanoseconds.

type Headed = { title: string; note: string };
type TableColumn = { title: string; cells: string[]; values: number[] | null };
type TableContent = {
  nameTitle: string;
  labels: string[];
  names: string[];
  columns: TableColumn[];
  rowOfEvent: Packed;
};
type Totals = Headed & Pick<TableContent, "nameTitle" | "columns" | "rowOfEvent"> & { names: number[] };

type StepState = "cold" | "usual" | "slow";
type StepStrip = Headed & {
  summary: string;
  legend: Partial<Record<StepState, string>>;
  warmUp: number;
  top: number;
  topLabel: string;
  columns: PackedColumns;
  wordings: Record<StepState, string>[];
  barWording: string;
  fieldLabel: string;
  noSuchStep: string;
  causes: Record<number, string>;
};

type FlameFrame = Record<"parent" | "ns" | "firstGap" | "stopGap", number> &
  Record<"kind" | "label" | "figures" | "detail", string>;
type FlameGraph = Headed & { summary: string; legend: Record<string, string>; frames: FlameFrame[]; gaps: Packed };

type LogAxis = { title: string; low: number; high: number; ticks: { value: number; label: string }[] };
type RooflinePoint = Record<"label" | "name" | "math", string> &
  Record<"x" | "y" | "share", number> & { lines: string[] };
type Roofline = {
  x: LogAxis;
  y: LogAxis;
  memory: { rate: number; label: string };
  roofs: { math: string; rate: number; label: string }[];
  points: RooflinePoint[];
  pointOfEvent: Packed;
  caption: string;
};
type Operators = Headed &
  TableContent & { summary: string; warning: string; notes: string[]; roofline: Roofline | null };

type SideViews = {
  steps: StepStrip | null;
  flame: FlameGraph | null;
  operators: Operators | null;
  activities: Totals | null;
  calls: Totals | null;
};

// What blocks.py, panel.py and comparison.py put into the page.

type TableBlock = { rows: string[][]; align: string; hasHeader: boolean };
type Block = { text: string; style: string; adviceOf?: string } | TableBlock;

type PanelContent = {
  columns: PackedColumns;
  forms: Block[][];
  notes: Block[][];
  launches: { speed: string; number: number; label: string; count: string }[];
};

type Prediction = { events: PackedColumns; passes: PackedColumns; predictedPasses: PackedColumns };

// `before` is null where the recording stands for the run without the fix.
type Comparison = Record<"beforeTitle" | "afterTitle" | "recordedTitle" | "recordedNote" | "passLabel", string> & {
  focus: Span;
  before: Prediction | null;
  after: Prediction;
  blocks: Block[];
};

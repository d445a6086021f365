"""The kinds of damage that a trace can have, and what each weakens."""

MEANINGS = {
    "invalid-json": "Events were not valid JSON and are mended; their times hold, but a name may differ",
    "unreadable-record": "Records could not be read and are left out, so totals are too low",
    "cut-off": "The file is cut off, so counts are too low and whole kinds of record may be missing",
    "archive": "The trace is only the first of a tar archive; give `gpuwhy report` the archive itself",
    "missing-rows": "A table's figures show that rows were cut from it, so counts, totals and waits are too low; "
    "print and paste it whole",
    "unread-table": "A table from PyTorch's profiler is left out, since nvprof's or nsys's cover the same work; open "
    "it on its own",
    "excess-rows": "The table's rows add up to more than its footer, as when several processes print at once, so "
    "totals are too high",
    "cut-name": "Kernels' names are cut short, so those that begin alike may count as one; print the table as CSV, to "
    "a file",
    "event-limit": "The profiler stopped writing this file at its limit of events, so the run's end is missing; open "
    "the xplane.pb beside it",
    "unrecorded-waits": "This profiler records no waits, so the host is blamed only while the GPU has nothing to do; "
    "`gpuwhy run` records them",
    "untimed-record": "Records with no usable time are left out, so totals are too low",
    "estimated-time": "Records lack a start or an end, so their lengths are estimates",
    "overlong-activity": "GPU activities outlast a call that waited for them and are cut short, so their lengths are "
    "estimates",
    "stretched-record": "Records start before their launch or enclose their thread's later calls, and are cut short, "
    "so their lengths are estimates",
    "inferred-launch": "GPU activities name no launch call, and are paired in order with launches that have no record",
    "repeated-correlation": "Launches repeat a correlation id, as in ranks merged under one pid, so causes are "
    "unreliable; use the ranks' own files",
    "unfinished-range": "Ranges were never closed, and are taken to last until their next turn or the end",
    "dropped-record": "The tracer dropped records, so totals are too low",
    "cut-short": "Processes ended without exit handlers, so up to their last second is missing",
    "disk-full": "The temporary folder filled up, so processes were recorded only until then; set TMPDIR",
    "taken-over": "Another profiler took CUPTI over, so processes were recorded only until then",
    "unread-migration": "Migrations of managed memory are left out; kernel times include the waits for them",
    "no-api-calls": "The file has no API calls, so it cannot show why the GPU was idle",
    "launch-without-activity": "Launches with no GPU record make GPU time too low, and waits for them are unexplained",
    "activity-without-launch": "GPU activities with no launch call are in no range, and gaps before them are "
    "unexplained",
    "unexplained-delay": "GPU activities start long after every known cause, as behind work that was not recorded",
    "clock-offset": "GPU activities are moved to fit the host's clock; their lengths hold, but latencies are estimates",
    "unmatched-profile": "Kernels that ncu measured match no single kernel of this trace, and are left out",
    "profile-of-other-launch": "Kernels had another grid or block under ncu, so what it measured may not hold here",
    "profile-of-other-gpu": "Kernels were measured by ncu on another kind of GPU, so only their accesses are used",
    "unreadable-metric": "Values in ncu's output could not be read, and are left out",
    "clock-skew": "GPU activities start before their launch call, so their latencies are unreliable",
}

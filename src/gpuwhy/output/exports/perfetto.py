"""A trace as the JSON that Perfetto and chrome://tracing open, with each wait's cause as arguments and arrows."""

import json
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from gpuwhy.answers.explain.activity import CAUSES
from gpuwhy.answers.explain.call import WAIT_REASONS
from gpuwhy.answers.stats.listings import cells
from gpuwhy.answers.timeline.events import EVENT_KINDS, IN_A_STREAM
from gpuwhy.answers.timeline.tracks import lanes
from gpuwhy.answers.timeline.view import LaidOutEvents
from gpuwhy.columns.arrays import Array, group_ids, is_among, take
from gpuwhy.columns.types import NULL
from gpuwhy.support.progress import stage

_PARTS = ("waiting", "transfer", "startup", "tracing", "unexplained", "critical")


@stage("Writing the trace")
def write_perfetto(laid_out: LaidOutEvents, file: IO[bytes]) -> None:
    file.write(b'{"otherData":{"writer":"gpuwhy"},"displayTimeUnit":"ns","traceEvents":[')
    for number, event in enumerate(_events(laid_out)):
        file.write(f"{',' if number else ''}\n{json.dumps(event, separators=(',', ':'))}".encode())
    file.write(b"\n]}\n")


def _events(laid_out: LaidOutEvents) -> Iterator[dict[str, Any]]:
    columns = laid_out.events.columns
    tracks = laid_out.tracks
    strings = laid_out.strings
    in_scope = laid_out.in_scope
    start, end, everyone = columns["start"], columns["start"] + columns["length"], np.arange(len(tracks.home))
    # Perfetto drops a slice that overlaps another of its thread without nesting in it.
    on_host = ~is_among(columns["kind"], IN_A_STREAM)
    lane = np.where(on_host, lanes(tracks.home, start, end, may_nest=True), lanes(tracks.home, start, end))
    thread, groups = group_ids(tracks.home, lane) + 1, list(dict.fromkeys(track.group for track in tracks.tracks))
    process = np.array([groups.index(track.group) + 1 for track in tracks.tracks], np.int64)[tracks.home]
    thread += len(groups)  # a thread with its process's id would be taken for the main one

    for number, group in enumerate(groups, start=1):
        yield {"ph": "M", "name": "process_name", "pid": number, "args": {"name": group}}
    for row in np.unique(thread, return_index=True)[1].tolist():
        name = tracks.tracks[tracks.home[row]].name + f" ({lane[row] + 1})" * bool(lane[row])
        yield {
            "ph": "M",
            "name": "thread_name",
            "pid": int(process[row]),
            "tid": int(thread[row]),
            "args": {"name": name},
        }

    def place(rows: Array) -> tuple[Array, Array, Array]:
        return process[rows], thread[rows], start[rows] / 1000

    rows = everyone[in_scope]
    described = (
        columns[name][rows] for name in ("name", "kind", "length", "why", "inferred", "bytes", "correlation", *_PARTS)
    )
    for pid, tid, ts, behind, name, kind, length, why, inferred, size, correlation, *parts in cells(
        *place(rows), take(columns["name"], columns["cause"][rows]), *described
    ):
        arguments = {f"{part}_ns": time for part, time in zip(_PARTS, parts, strict=True) if time}
        if why is not None:
            key, names = ("wait_reason", WAIT_REASONS) if EVENT_KINDS[kind] == "call" else ("held_by", CAUSES)
            arguments |= {
                key: names[why],
                "behind": None if behind is None else strings[behind],
                "inferred": bool(inferred),
            }
        arguments |= {"bytes": size, "correlation": correlation}
        arguments = {key: value for key, value in arguments.items() if value is not None}
        slice_ = {"ph": "X", "name": strings[name], "cat": EVENT_KINDS[kind], "pid": pid, "tid": tid, "ts": ts}
        yield slice_ | {"dur": length / 1000, "args": arguments}

    waited = (columns["waiting"] > 0) | ~on_host & (take(tracks.home, columns["cause"]) != tracks.home)
    launches = np.where(on_host, NULL, columns["partner"])
    waits = np.where(waited & (columns["cause"] != launches), columns["cause"], NULL)
    for offset, (label, source) in enumerate((("launch", launches), ("waited for", waits))):
        targets = everyone[in_scope & take(in_scope, source, False)]
        sources = source[targets]
        # An arrow has to run forwards, and each end has to lie within its slice.
        arrives = np.where(on_host[targets], np.maximum(end[targets] - 1, start[targets]), start[targets]) / 1000
        for flow, *ends in cells(2 * targets + offset + 1, *place(sources), process[targets], thread[targets], arrives):
            for phase, (pid, tid, ts) in (("s", ends[:3]), ("f", ends[3:])):
                yield {
                    "ph": phase,
                    "bp": "e",
                    "id": flow,
                    "name": label,
                    "cat": "flow",
                    "pid": pid,
                    "tid": tid,
                    "ts": ts,
                }

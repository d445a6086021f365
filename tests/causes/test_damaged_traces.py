"""Whatever the timestamps say, every answer comes, and its sums hold."""

import io
import random
from dataclasses import replace

import numpy as np
import pytest
from simulator import Simulation, random_program
from written import Written

import gpuwhy
from gpuwhy.findings.kinds import KINDS
from gpuwhy.output.terminal.explain_text import show_explanation
from gpuwhy.output.terminal.overlap_text import show_overlap
from gpuwhy.output.terminal.report_text import show_report
from gpuwhy.output.terminal.screen import Screen
from gpuwhy.output.terminal.whatif_text import show_whatif
from gpuwhy.trace.tables.activities import Activities
from gpuwhy.trace.tables.calls import Calls
from gpuwhy.trace.tables.streams import Streams


def _damaged(seed):
    rng = np.random.default_rng(seed)
    draft = Simulation(
        [("begin",), *random_program(seed, steps=random.Random(seed).randint(1, 40)), ("end",)]
    ).written.draft
    lose, shake, forget = rng.choice([0, 0, 0.2, 1]), rng.choice([0, 0, 20_000, 500_000]), rng.choice([0, 0.3, 1])

    def spoiled(row, optional):
        shift = int(rng.normal(0, shake))
        changes = {name: np.array([-1], getattr(row, name).dtype) for name in optional if rng.random() < forget}
        end = row.start if rng.random() < 0.03 else row.end
        return replace(row, start=row.start + shift, end=end + shift, **changes)

    calls = [spoiled(row, ["stream", "event", "result"]) for row in draft[Calls] if rng.random() >= lose * (seed % 2)]
    draft[Calls] = [replace(row, thread=rng.integers(1, 2 + seed % 3, 1)) for row in calls]
    optional = ["source_memory", "target_memory", "bytes", "grid_x"]
    draft[Activities] = [spoiled(row, optional) for row in draft[Activities] if rng.random() >= lose * (1 - seed % 2)]
    draft[Streams] = [row for row in draft[Streams] if rng.random() >= forget]
    written = Written()
    written.draft = draft
    return written.trace(calibration={})


@pytest.mark.parametrize("seed", range(60))
def test_every_question_is_answered(seed):
    trace, screen = _damaged(seed), Screen(io.StringIO())
    scope = "work" if seed % 4 == 0 else None
    report = gpuwhy.report(trace, range=scope)
    assert sum(report.critical_path.values()) == report.wall_ns
    assert min(report.critical_path.values()) >= 0
    show_report(screen, report, "file", everything=True)
    show_overlap(screen, gpuwhy.overlap(trace, range=scope), "file")
    prediction = gpuwhy.whatif(trace, fix=KINDS, range=scope)
    assert 0 <= prediction.low_ns <= prediction.predicted_ns <= prediction.high_ns
    show_whatif(screen, prediction)
    for total in report.api_calls:
        call = gpuwhy.explain(trace, total.name, range=scope)
        assert min(call.waiting_ns, call.transfer_ns, call.overhead_ns) >= 0
        assert sum(item.ns for item in call.waited_for) <= call.waiting_ns
        show_explanation(screen, call, "file", scope)
    for total in report.activities[:2]:
        show_explanation(screen, gpuwhy.explain(trace, total.name, range=scope), "file", scope)

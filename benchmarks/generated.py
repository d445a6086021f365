"""Long traces, made by repeating a short real one."""

import dataclasses
from pathlib import Path

import numpy as np

import gpuwhy
from gpuwhy.trace.schema import Timed

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"


def records_in(trace):
    return len(trace.calls) + len(trace.activities) + len(trace.ranges)


def repeated(records, source=FIXTURES / "feed.pageable.json.gz"):
    """Every gap is stretched by up to 5% at random, so that the copies do not compress better than a real run."""
    trace, rng = gpuwhy.load(source), np.random.default_rng(0)
    tables = {name: table for name, table in vars(trace).items() if isinstance(table, Timed)}
    copies = -(-records // records_in(trace))
    moments = np.unique(np.concatenate([times for table in tables.values() for times in (table.start, table.end)]))
    gaps = np.diff(moments, prepend=moments[0] - 10_000) * rng.uniform(1, 1.05, (copies, len(moments)))
    stretched = np.cumsum(gaps.astype(np.int64)).reshape(copies, -1)
    ids = np.arange(copies)[:, None] * (trace.calls.correlation.max() + 1)
    for name, table in tables.items():
        changed = {edge: stretched[:, np.searchsorted(moments, getattr(table, edge))] for edge in ("start", "end")}
        if hasattr(table, "correlation"):
            changed["correlation"] = np.where(table.correlation < 0, -1, table.correlation + ids)
        copied = table.rows(np.tile(np.arange(len(table)), copies))
        tables[name] = dataclasses.replace(copied, **{column: values.ravel() for column, values in changed.items()})
    return dataclasses.replace(trace, **tables)

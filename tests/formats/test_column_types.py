"""Floats, addresses and wide integers stay what they are."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import event

import gpuwhy
from gpuwhy.columns import arrays
from gpuwhy.columns.compact import constant
from gpuwhy.columns.strings import Strings
from gpuwhy.columns.table import Table, address, number, real
from gpuwhy.trace.arrow import from_parquet, to_arrow
from gpuwhy.trace.saved import to_parquet
from gpuwhy.trace.schema import TABLES
from gpuwhy.trace.tables.activities import Activities

HIGH = 2**64 - 2


@dataclass(frozen=True, eq=False)
class Readings(Table):
    count: np.ndarray = number("int16", "Count")
    share: np.ndarray = real("Share")
    place: np.ndarray = address("Place")


def test_values_and_nulls_of_each_kind_survive_a_file():
    table = Readings.of(count=[3, -1, 2**40], share=[-1.0, math.nan, 0.25], place=[HIGH, 2**64 - 1, 5])
    expected = {"count": [3, None, 2**40], "share": [-1.0, None, 0.25], "place": [HIGH, None, 5]}
    assert to_arrow(table, []).to_pydict() == expected
    file = pq.ParquetFile(pa.BufferReader(to_parquet(to_arrow(table, []))))
    assert to_arrow(from_parquet(Readings, file, Strings()), []).to_pydict() == expected


def test_a_missing_column_and_a_missing_row_are_null():
    assert to_arrow(Readings.of(count=[1]), []).to_pylist() == [{"count": 1, "share": None, "place": None}]
    table = Readings.of(count=[1], share=0.5, place=7).rows(np.array([0, -1]))
    assert to_arrow(table, []).to_pydict() == {"count": [1, None], "share": [0.5, None], "place": [7, None]}


def test_a_wide_id_is_kept_whole():
    """This was bug B7."""
    assert Activities.of(stream=[2**32 + 7]).stream.tolist() == [2**32 + 7]
    assert Activities.join([Activities.of(stream=[7]), Activities.of(stream=[2**32 + 7])]).stream[1] == 2**32 + 7
    streams = [7, 2**32 + 7]
    Path("trace").write_text(json.dumps([event("kernel", "k", 5, 9, stream=stream, device=0) for stream in streams]))
    gpuwhy.load("trace").save("saved")
    assert gpuwhy.explain(gpuwhy.load("saved"), "k").streams == tuple(streams)


@pytest.mark.parametrize(
    "values", [{"count": [0.5]}, {"count": np.array([HIGH], np.uint64)}, {"place": np.array([-5])}]
)
def test_a_value_that_no_such_column_can_hold_is_refused(values):
    with pytest.raises(ValueError, match="do not fit"):
        Readings.of(**values)


@pytest.mark.parametrize("reduce", [arrays.sum_by, arrays.max_by, arrays.median_by])
def test_integer_reductions_refuse_floats(reduce):
    with pytest.raises(TypeError):
        reduce(np.zeros(3, np.int32), np.array([0.5, 0.75, 0.25]), 1)


def test_addresses_are_keys():
    places = np.array([HIGH, 5, 2**63, 5], np.uint64)
    assert arrays.order_by(places).tolist() == [1, 3, 2, 0]
    assert arrays.group_ids(places).tolist() == [2, 0, 1, 0]
    assert arrays.distinct(places).tolist() == [5, 2**63, HIGH]
    assert arrays.find((places,), (np.array([2**63, 6], np.uint64),)).tolist() == [2, -1]
    group = np.zeros(4, np.int32)
    assert arrays.last_at_or_before(group, places, group[:1], np.array([HIGH - 1], np.uint64)).tolist() == [2]


@pytest.mark.parametrize(("rows", "expected"), [([2, 3, 4], slice(2, 5)), ([1, 3, 2, 4], None), ([-1, 0], None)])
def test_rows_are_a_slice_by_their_values(rows, expected):
    assert arrays.as_slice(np.array(rows)) == expected


@pytest.mark.parametrize("use", [arrays.order_by, arrays.group_ids, arrays.distinct])
def test_floats_are_no_keys(use):
    with pytest.raises(TypeError):
        use(np.array([0.7, 0.2, 0.5]))


def test_a_single_value_is_not_narrowed_either():
    rows = np.array([0, -1])
    for narrow in (
        lambda: constant(2**32 + 7, 2),
        lambda: arrays.take(np.zeros(1, np.int32), rows, 2**40),
        lambda: arrays.scattered(np.zeros(2, np.int32), rows, 3, 2**40),
    ):
        with pytest.raises(ValueError, match="does not fit"):
            narrow()


def test_a_list_of_addresses_takes_a_null_and_no_float():
    assert to_arrow(Readings.of(place=[-1, 5]), [])["place"].to_pylist() == [None, 5]
    with pytest.raises(TypeError):
        Readings.of(place=[1.5])


def test_every_column_of_a_trace_can_hold_a_null():
    assert [
        name for table in TABLES.values() for name, column in table.schema().items() if column.dtype == "bool"
    ] == []

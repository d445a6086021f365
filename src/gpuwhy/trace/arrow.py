"""Tables to and from Arrow, where texts and labels are strings and NULL is a real null."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gpuwhy.trace.arrays import NULL, Array, mask_of, take
from gpuwhy.trace.table import Column, Strings, Table


def to_arrow(table: Table, strings: Sequence[str]) -> Any:
    arrays, fields = [], []
    for name, column in table.schema().items():
        values = np.ascontiguousarray(getattr(table, name))
        missing = values == NULL
        if column.is_text:
            is_used = mask_of(values[~missing], len(strings))
            words = [strings[index] for index in np.flatnonzero(is_used).tolist()]
            array = _dictionary(take(np.cumsum(is_used) - 1, values), missing, words)
        elif column.labels:
            array = _dictionary(values, missing, [label.name.lower() for label in column.labels])
        else:
            array = pa.array(values, mask=missing if missing.any() else None)
        arrays.append(array)
        fields.append(pa.field(name, array.type, metadata={"meaning": column.meaning, "unit": column.unit}))
    return pa.table(arrays, schema=pa.schema(fields))


def _dictionary(codes: Array, missing: Array, words: list[str]) -> Any:
    return pa.DictionaryArray.from_arrays(pa.array(codes.astype(np.int32), mask=missing), pa.array(words, pa.string()))


def from_arrow(kind: type[Table], source: Any, strings: Strings) -> Table:
    """A column that the source lacks is null, so that older files open."""
    present = {name: column for name, column in kind.schema().items() if name in source.column_names}
    if not source.num_rows:
        return kind.of()
    return kind.of(**{name: _values(source[name], column, strings) for name, column in present.items()})


def _values(chunks: Any, column: Column, strings: Strings) -> Array:
    if chunks.null_count == len(chunks):
        return np.broadcast_to(np.array(NULL, column.dtype), len(chunks))
    if not column.is_text and not column.labels:
        return np.asarray(chunks.fill_null(NULL))
    parts = []
    for chunk in chunks.chunks:
        words = chunk.dictionary.to_pylist()
        codes = np.array([column.labels[word.upper()] for word in words]) if column.labels else strings.indexes(words)
        parts.append(take(codes, np.asarray(chunk.indices.fill_null(NULL))))
    return np.concatenate(parts)

"""Tables to Arrow and from Parquet, where texts and labels are strings and NULL is a real null."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gpuwhy.columns.arrays import NULL, Array, mask_of, null_where, take
from gpuwhy.columns.compact import compacted, constant
from gpuwhy.columns.table import Column, Strings, Table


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


def from_parquet(kind: type[Table], file: Any, strings: Strings) -> Table:
    """A column that the file lacks is null, so that older files open. Arrow holds one column at a time."""
    if not file.metadata.num_rows:
        return kind.of()
    present = {name: column for name, column in kind.schema().items() if name in file.schema_arrow.names}
    return kind.of(**{name: _values(file.read([name])[name], column, strings) for name, column in present.items()})


def _values(chunks: Any, column: Column, strings: Strings) -> Array:
    if chunks.null_count == len(chunks):
        return constant(NULL, len(chunks), column.dtype)
    values, first = np.empty(len(chunks), column.dtype), 0
    for chunk in chunks.chunks:
        if column.is_text or column.labels:
            words = chunk.dictionary.to_pylist()
            codes = (
                np.array([column.labels[word.upper()] for word in words]) if column.labels else strings.indexes(words)
            )
            values[first : first + len(chunk)] = take(codes.astype(column.dtype), _numbers(chunk.indices))
        else:
            values[first : first + len(chunk)] = _numbers(chunk)
        first += len(chunk)
    return compacted(values)


def _numbers(array: Any) -> Array:
    """From its buffers: Arrow's own conversions import its compute functions or pandas, which takes longer."""
    if not pa.types.is_signed_integer(array.type):
        raise ValueError("not a column of integers")
    (validity, data), rows = array.buffers(), slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data or b"", f"int{array.type.bit_width}", rows.stop)[rows]
    if not array.null_count:
        return values
    return null_where(np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows] == 0, values)

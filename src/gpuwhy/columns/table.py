"""A table is a dataclass of equally long NumPy columns, each declared once with its type and meaning."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, TypeVar

import numpy as np

from gpuwhy.columns.arrays import NULL, Array, distinct, find, rows_where, scattered, take
from gpuwhy.columns.compact import constant, each, frozen, is_constant
from gpuwhy.support.errors import UnreadableError
from gpuwhy.support.input_limits import NAME_CHARACTERS

T = TypeVar("T", bound="Table")


@dataclass(frozen=True)
class Column:
    dtype: str
    meaning: str
    unit: str = ""
    labels: type[IntEnum] | None = None
    is_text: bool = False


def number(dtype: str, meaning: str, unit: str = "") -> Any:
    return field(metadata={"column": Column(dtype, meaning, unit)})


def time(meaning: str) -> Any:
    return number("int64", meaning, "ns")


def text(meaning: str) -> Any:
    """Holds indexes into the trace's strings."""
    return field(metadata={"column": Column("int32", meaning, is_text=True)})


def label(labels: type[IntEnum], meaning: str) -> Any:
    return field(metadata={"column": Column("int8", meaning, labels=labels)})


@dataclass(frozen=True, eq=False)
class Table:
    """Columns are read-only by convention, and hold NULL for what the source did not say."""

    @classmethod
    def schema(cls) -> dict[str, Column]:
        return {entry.name: entry.metadata["column"] for entry in fields(cls)}

    @classmethod
    def of(cls: type[T], **given: Any) -> T:
        """A scalar stands for a whole column, and a column left out is null."""
        length = next((len(values) for values in given.values() if np.ndim(values)), 0)
        columns = {
            name: _column(np.asarray(given.pop(name, NULL)), column.dtype, length)
            for name, column in cls.schema().items()
        }
        return cls(**columns, **given)

    @classmethod
    def join(cls: type[T], parts: Iterable[T]) -> T:
        filled = [part for part in parts if len(part)] or [cls.of()]
        if len(filled) == 1:
            return filled[0]
        return cls(**{name: joined([getattr(part, name) for part in filled]) for name in cls.schema()})

    def columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in self.schema()}

    def rows(self: T, selection: Array) -> T:
        """A mask or row numbers. A constant column is stored as one value, and stays so."""
        if selection.dtype == bool and selection.all():
            return self
        rows = rows_where(selection) if selection.dtype == bool else selection
        return type(self)(**{name: take(values, rows) for name, values in self.columns().items()})

    def share(self, **equal: Array) -> None:
        """Swaps columns for equal ones that are kept anyway, so that they are in memory once."""
        vars(self).update({name: frozen(values) for name, values in equal.items()})

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))


def _column(values: Array, dtype: str, length: int) -> Array:
    if values.shape == (length,) and values.dtype == dtype and not values.flags.writeable:
        return values
    return np.broadcast_to((values[:1] if is_constant(values) else values).astype(dtype, copy=False), length)


def joined(parts: Sequence[Array]) -> Array:
    parts = [part for part in parts if len(part)] or parts[:1]
    if all((is_constant(part) or len(part) == 1) and part[0] == parts[0][0] for part in parts):
        return constant(parts[0][0], sum(map(len, parts)), parts[0].dtype)
    return np.concatenate(parts)


class Strings:
    """Gives each distinct text one index."""

    def __init__(self) -> None:
        self._indexes: dict[str, int] = {}

    def index(self, value: str) -> int:
        if len(value) > NAME_CHARACTERS:
            raise UnreadableError(f"has a name of over {NAME_CHARACTERS:,} characters, which no trace has.")
        return self._indexes.setdefault(value, len(self._indexes))

    def translate(self, ids: Array, text_of: Callable[[int], str | None]) -> Array:
        """For a file's own ids of texts."""
        used = distinct(ids)
        ours = self.indexes([text_of(index) for index in used.tolist()])
        if len(used) and used[0] >= 0 and used[-1] < len(ids):
            return take(scattered(ours, used, int(used[-1]) + 1), ids)
        return each(lambda theirs: take(ours, find((used,), (theirs,))), ids)

    def indexes(self, values: Sequence[str | None]) -> Array:
        return np.array([NULL if value is None else self.index(value) for value in values], np.int32)

    def freeze(self) -> tuple[str, ...]:
        return tuple(self._indexes)

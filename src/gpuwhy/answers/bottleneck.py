"""What bounds a run, recorded or predicted."""

from dataclasses import dataclass

from gpuwhy.answers.common import activities_on
from gpuwhy.causes.categories import Category
from gpuwhy.causes.path import CausalPath, by_category
from gpuwhy.causes.program import Program


@dataclass(frozen=True)
class Limit:
    """The largest category of the critical path, and the activity that has most of it."""

    category: str
    ns: int
    name: str | None
    name_ns: int


def limit_of(program: Program, path: CausalPath) -> Limit:
    category, time = max(by_category(path).items(), key=lambda item: item[1])
    named = activities_on(program, path, path.category == Category[category.upper()])
    return Limit(category, time, named[0].name if named else None, named[0].ns if named else 0)

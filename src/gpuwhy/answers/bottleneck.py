"""What bounds a run, recorded or predicted."""

from dataclasses import dataclass

from gpuwhy.answers.common import activities_on
from gpuwhy.causes.categories import Category
from gpuwhy.causes.path import CausalPath, by_category
from gpuwhy.causes.program import Program
from gpuwhy.columns.table import label_name


@dataclass(frozen=True)
class Limit:
    """A limit is the largest category of the critical path. `name` is the activity that has most of it, if any."""

    category: str
    ns: int
    name: str | None
    name_ns: int


def limit_of(program: Program, path: CausalPath) -> Limit:
    times = by_category(path)
    largest = max(Category, key=lambda category: times[label_name(Category, category)])
    label = label_name(Category, largest)
    activities = activities_on(program, path, path.category == largest)
    if not activities:
        return Limit(label, times[label], None, 0)
    return Limit(label, times[label], activities[0].name, activities[0].ns)

"""What the results of all questions have in common."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

SCHEMA = 1


@dataclass(frozen=True)
class Withheld:
    """A result leaves out this `figure` because it cannot be true, for this `reason`. That is a bug in gpuwhy."""

    figure: str
    reason: str


@dataclass(frozen=True)
class Result:
    """A result is a frozen dataclass whose fields are the keys of its JSON."""

    withheld: tuple[Withheld, ...] = field(default=(), kw_only=True)

    def to_json(self) -> str:
        """Return the JSON that the command line prints with `--json`."""
        return to_json(self)

    def breach_in(self, part: object) -> str | None:
        """Say why a part of this result cannot be true beside the rest of it. `invariants` has the general rules."""
        return None


def to_json(result: Any) -> str:
    """Return a dataclass as JSON, with the version of the schema as its first key."""
    keys = asdict(result)
    if isinstance(result, Result):  # A base class's field comes first, but this one matters least.
        keys["withheld"] = keys.pop("withheld")
    return json.dumps({"schema": SCHEMA, **keys}, indent=2)

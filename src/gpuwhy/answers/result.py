"""What the results of all questions have in common."""

import json
from dataclasses import asdict
from typing import Any

SCHEMA = 1


class Result:
    """A result is a frozen dataclass whose fields are the keys of its JSON."""

    def to_json(self) -> str:
        """Return the JSON that the command line prints with `--json`."""
        return to_json(self)


def to_json(result: Any) -> str:
    """Return a dataclass as JSON, with the version of the schema as its first key."""
    return json.dumps({"schema": SCHEMA, **asdict(result)}, indent=2)

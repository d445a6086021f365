import json
from dataclasses import asdict
from typing import Any

SCHEMA = 1


def to_json(result: Any) -> str:
    """A result's fields are its keys."""
    return json.dumps({"schema": SCHEMA, **(result if isinstance(result, dict) else asdict(result))}, indent=2)

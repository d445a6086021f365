"""Files that are generated from the code are up to date. `make generated` writes them again."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GENERATED = {"src/gpuwhy/results.schema.json": "generate_schema.py"}


@pytest.mark.parametrize("file", GENERATED)
def test_it_is_what_its_script_prints(file):
    printed = subprocess.check_output([sys.executable, ROOT / "scripts" / GENERATED[file]], text=True)
    assert printed == (ROOT / file).read_text()

import os
import sys
import textwrap
from pathlib import Path

import pytest

from gpuwhy.recording.installation import recorder_library

FAKE_CUPTI = Path(__file__).parents[2] / "build" / "tests" / "libfake_cupti.so"


@pytest.fixture
def fake_environment():
    if not recorder_library():
        pytest.skip("the recorder is built only on Linux")
    assert FAKE_CUPTI.exists(), "run `make setup`, which builds the fake CUPTI"
    here = str(Path(__file__).parent)
    return {**os.environ, "GPUWHY_CUPTI": str(FAKE_CUPTI), "FAKE_CUPTI": str(FAKE_CUPTI), "PYTHONPATH": here}


@pytest.fixture
def record(command, fake_environment):
    """Runs a script under `gpuwhy run`, with fake_cuda.py's names at hand."""

    def run(script, *options, **settings):
        Path("app.py").write_text("from fake_cuda import *\n" + textwrap.dedent(script))
        environment = {name: value for name, value in (fake_environment | settings).items() if value is not None}
        return command("run", *options, sys.executable, "app.py", env=environment)

    return run

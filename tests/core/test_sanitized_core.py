"""The core's tests prove nothing about memory unless the core that they call is the sanitized one."""

import os

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from gpuwhy.columns.arrays import take


def test_the_sanitizer_catches_a_read_past_an_array(pytestconfig, capfd):
    if not pytestconfig.getoption("--sanitized-core"):
        pytest.skip("for `make test-sanitized`")
    overlong = as_strided(np.arange(1000), shape=(1001,))
    # The report ends the process. A fork, unlike a new interpreter, has the very core that the other tests call.
    if (child := os.fork()) == 0:
        try:
            take(overlong, np.array([1000, 0]))
        finally:
            os._exit(0)
    _, status = os.waitpid(child, 0)
    report = capfd.readouterr().err
    assert status != 0
    assert "heap-buffer-overflow" in report
    assert "native/core/columns.cpp" in report

"""A recording from a real GPU, saved in format version 1."""

import pytest
from feature_checks import CHECKS

import gpuwhy


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_each_wait_has_its_cause(fixtures, check):
    check(gpuwhy.load(fixtures / "features.v1.gpuwhy"))

"""Only a verb that ends soon keeps the memory that it frees."""

import pytest

from gpuwhy import _core


@pytest.fixture
def requests_to_keep(monkeypatch):
    """Lists each request to keep freed memory, which it does not pass on."""
    requests = []
    monkeypatch.setattr(_core, "keep_freed_memory", lambda: requests.append("keep"))
    return requests


@pytest.mark.parametrize("words", [["report"], ["stats"], ["nvprof", "-i"]])
def test_a_verb_that_reads_a_trace_keeps_freed_memory(cli, fixtures, requests_to_keep, words):
    assert cli(*words, fixtures / "features.v1.gpuwhy").returncode == 0
    assert requests_to_keep == ["keep"]


@pytest.mark.parametrize("verb", ["run", "bench", "nvprof"])
def test_a_verb_that_runs_a_program_gives_freed_memory_back(cli, tmp_path, requests_to_keep, verb):
    cli(verb, "touch", tmp_path / "ran")
    assert (tmp_path / "ran").exists()
    assert requests_to_keep == []

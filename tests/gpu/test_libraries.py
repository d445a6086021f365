"""Each library gives the same results under the recorder. GPUWHY_OTHER_CUPTI names a second CUPTI to try."""

import importlib.util
import json
import os
import sys
from pathlib import Path

import pytest
from asking import rows

import gpuwhy

pytestmark = pytest.mark.gpu
PROGRAM, FILE = Path(__file__).with_name("libraries.py"), "libraries.gpuwhy"
DOUBLED = [2 * n for n in range(8)]
RESULTS = {
    "pytorch": ("torch", [65] * 8),
    "compiled": ("torch", [n + 1 for n in DOUBLED]),
    "triton": ("triton", DOUBLED),
    "cupy": ("cupy", DOUBLED),
    "numba": ("numba", list(range(8))),
    "jax": ("jax", DOUBLED),
    "profiled": ("torch", [8 * n for n in range(3, 33)]),
}


@pytest.fixture
def record(command):
    def run(name, *flags, cupti=""):
        module, result = RESULTS[name]
        if not importlib.util.find_spec(module):
            pytest.skip(f"needs {module}")
        settings = {"GPUWHY_CUPTI": cupti, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        done = command("run", *flags, sys.executable, PROGRAM, name, env=os.environ | settings)
        print(done.stderr)
        assert (done.returncode, json.loads(done.stdout)) == (0, result)
        return done.stderr

    return run


def sources():
    return {source.split()[0] for (source,) in rows("calls", "source", file=FILE) if source}


def marked_lines(*labels):
    lines = enumerate(PROGRAM.read_text().splitlines(), start=1)
    return {f"libraries.py:{number}" for number, text in lines if text.rpartition("# line: ")[2] in labels}


@pytest.mark.parametrize("cupti", sorted({"", os.environ.get("GPUWHY_OTHER_CUPTI", "")}), ids=os.path.basename)
@pytest.mark.parametrize("name", list(RESULTS)[:-1])
def test_results_are_unchanged_and_lines_are_named(record, name, cupti):
    record(name, cupti=cupti)
    trace = gpuwhy.load(FILE)
    print(trace.origin.version)
    report = gpuwhy.report(trace)
    assert report.counts.kernels > 0 and report.unfinished == ()
    assert {damage.kind for damage in report.quality} <= {"unexplained-delay"}  # tests may share the GPU
    assert marked_lines(name, "backward" if name == "pytorch" else name) <= sources()


def test_operators_and_record_function_ranges_are_recorded_on_request(record):
    assert "Warning" not in record("pytorch", "--torch")
    ranges = rows("ranges", "name", "kind", file=FILE)
    assert ranges.count(("update", "annotation")) == 4 and ("aten::item", "operator") in ranges


@pytest.mark.parametrize("flags", [(), ("--torch",)])
def test_a_program_with_its_own_profiler_is_told_who_got_the_records(record, flags):
    assert "torch.profiler" in record("profiled", *flags)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_the_ranks_of_torchrun_are_followed(command):
    Path("rank.py").write_text('import torch; torch.ones(8, device="cuda").sum().item()')
    launcher = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1", "--nproc-per-node=2"]
    done = command("run", "-o", FILE, *launcher, "rank.py")
    assert (done.returncode, sorted(rows("processes", "rank", file=FILE))) == (0, [(0,), (1,)]), done.stderr

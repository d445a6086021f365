"""What docs/architecture.md shows is true: its worked example, and its recipes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from asking import path
from written import FREE, Written

import gpuwhy
from gpuwhy import _core
from gpuwhy.trace.tables.activities import ActivityKind

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/architecture.md").read_text()


def test_the_worked_example():
    w = Written()
    for function, *times, kernel, start, end in re.findall(
        r"^\| `(cuda\w+)` \| (\d+) to (\d+) \| (\w?) ?\| (?:(\d+) to (\d+) )?\|$", PAGE, re.M
    ):
        call = w.call(function, tuple(map(int, times)), stream=FREE)
        if kernel:
            w.activity(call, (int(start), int(end)), kernel)
    trace = w.trace()
    assert path(trace) == {name: int(time) for name, time in re.findall(r"^\| `(\w+)` \| (\d+) \| ", PAGE, re.M)}
    assert f"is predicted to take {gpuwhy.whatif(trace, fix='needless-sync').predicted_ns / 1000}." in PAGE


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """Runs Python on a copy of the package in which every recipe has been followed."""
    root = tmp_path_factory.mktemp("extended")
    shutil.copytree(ROOT / "src", root / "src", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(_core.__file__, root / "src/gpuwhy")
    files = re.findall(r"^```python\n# (\S+)\n(.*?)^```", PAGE, re.M | re.S)
    lines = re.findall(r"^```diff\n--- (\S+)\n (.*\n)\+(.*\n)```", PAGE, re.M)
    assert len(files) == len(lines) == 3
    for name, content in files:
        assert not (root / name).exists()
        (root / name).write_text(content)
    for name, old, added in lines:
        assert (root / name).read_text().count(old) == 1
        (root / name).write_text((root / name).read_text().replace(old, old + added))

    def run(*words):
        # Without `site`, an editable installation cannot put the original package first.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(root / "src"), *sys.path])}
        done = subprocess.run([sys.executable, "-S", *words], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_the_recipe_for_a_reader(extended):
    Path("list.csv").write_text("kernel,start_ns,end_ns\r\ngemm,1000,5000\r\nrelu,6000,7000\r\n", "utf-16")
    extended("-m", "gpuwhy", "export", "list.csv", "--format", "gpuwhy", "-o", "saved")
    report = json.loads(extended("-m", "gpuwhy", "report", "saved", "--json"))
    assert (report["tracer"], report["counts"]["kernels"], report["gpu_busy_ns"]) == ("kernel-list", 2, 5000)


def test_the_recipe_for_a_table(extended):
    program = """
from written import Written
from gpuwhy.trace.tables.power import Power
w = Written()
w.range("work", (10, 30))
w.kernel("k", 11, (18, 25))
w.draft.add(Power.of(start=[40_000, 12_000], end=[50_000, 20_000], process=1, device=0, watts=[90.0, 312.5]))
w.trace().save("saved")
"""
    extended("-c", program)
    words = ["-m", "gpuwhy", "sql", "saved", "select start, duration, watts from power", "-f", "csv"]
    assert extended(*words).split()[1:] == ["2000,8000,312.5", "30000,10000,90.0"]
    assert extended(*words, "--range", "work").split()[1:] == ["2000,8000,312.5"]
    assert gpuwhy.report(gpuwhy.load("saved")).quality == ()  # To this release, it is a table from a later one.


def test_the_recipe_for_a_finding(extended):
    w = Written()
    for start in range(0, 10_000, 1000):
        w.activity(w.call("cudaMemsetAsync", (start, start + 5)), (start + 7, start + 607), kind=ActivityKind.MEMSET)
        w.kernel("k", start + 6, (start + 608, start + 800))
        w.call("cudaStreamSynchronize", (start + 12, start + 803), stream=FREE)
    w.trace().save("saved")
    report = json.loads(extended("-m", "gpuwhy", "report", "saved", "--json"))
    *others, memset = report["findings"]
    assert (memset["kind"], memset["basis"], memset["is_minor"]) == ("memset", "bound", False)
    assert memset["facts"]["gpu_ns"] == 600_000 * memset["facts"]["memsets"]
    # An upper limit comes after the savings, however large it is, and is not added to them.
    assert memset["saving_ns"] > report["saving_together_ns"] >= others[0]["saving_ns"] > 0
    assert "Could save up to" in extended("-m", "gpuwhy", "report", "saved")
    assert "memset: the next kernel" in extended("-m", "gpuwhy", "whatif", "saved", "--fix", "memset")
    extended("-m", "gpuwhy", "html", "saved", "-o", "page.html")
    assert "Buffers are cleared" in Path("page.html").read_text()

"""`record` and `bench` with the real recorder, a fake CUPTI, and a GPU that is never busy."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import itertools, os, pytest, gpuwhy
from unittest import mock
from fake_cuda import *
from gpuwhy.experiments.bench import function

cupti.FakeIsTracing.restype = ctypes.c_bool
gpu = mock.Mock(**{"bus_ids.return_value": [], "between_events_ns.return_value": 7000})
function.Gpu, ids = lambda: gpu, itertools.count(1)

def launch(name, length, then=None):
    now, number = time.time_ns(), next(ids)
    cupti.FakeCall(b"cudaLaunchKernel", wide(now), wide(now + 10), number)
    cupti.FakeKernel(name.encode(), wide(now + 20), wide(now + 20 + length), number, 7, wide(0))
    if then:
        cupti.FakeCall(then.encode(), wide(now + 30), wide(now + 40), next(ids))
    while time.time_ns() < now + 20 + length:
        pass
"""


@pytest.fixture
def python(fake_environment):
    def run(script, **settings):
        Path("script.py").write_text(PRELUDE + textwrap.dedent(script))
        environment = fake_environment | {"TMPDIR": str(Path.cwd())} | settings
        done = subprocess.run(
            [sys.executable, "script.py"], env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        assert not list(Path().glob("gpuwhy-*"))
        return done.stdout

    return run


def test_each_block_has_its_own_records_and_ranges(python):
    python("""
        for count in (2, 3):
            launch("outside", 100)
            with gpuwhy.record() as recording, recording.range("ours"):
                cupti.FakePush(b"nvtx")
                for _ in range(count):
                    launch("inside", 1000)
                cupti.FakePop()
                with pytest.raises(gpuwhy.GpuwhyError, match="already recording"), gpuwhy.record():
                    pass
            assert not cupti.FakeIsTracing() and "NVTX_INJECTION64_PATH" not in os.environ
            assert recording.trace.table("activities")["name"].to_pylist() == ["inside"] * count
            assert [gpuwhy.report(recording.trace, range=r).counts.kernels for r in ("ours", "nvtx")] == [count] * 2
    """)


def test_bench_gives_each_candidate_its_own_work(python):
    text = python("""
        def two():
            launch("a", 3000), launch("b", 500), launch("b", 500)

        result = gpuwhy.bench({"one": lambda: launch("a", 2000), "two": two})
        one, two = result.timings
        assert (result.method, one.gpu.median_ns, two.gpu.median_ns, two.ratio.median) == ("cupti", 2000, 4000, 2)
        assert [(k.name, k.runs_per_call, k.time.median_ns) for k in two.kernels] == [("a", 1, 3000), ("b", 2, 1000)]
        assert 2000 < one.launch.median_ns < one.latency.median_ns
        assert gpu.flush_l2.call_count > 2 * one.gpu.samples and not one.warnings
        print(result)
    """)
    assert "two: 4.00 µs ±0.0% GPU time\n  2.000 times that of one" in text


def test_bench_finds_the_end_of_warm_up_and_warns(python):
    python("""
        calls = itertools.count()
        result = gpuwhy.bench(lambda: launch("a", 9000 if next(calls) <= 3 else 5000), l2="warm")
        assert (result.gpu.high_ns, result.timings[0].warmup_calls, gpu.flush_l2.call_count) == (5000, 3, 0)
        for kind, function in (("no-gpu-work", lambda: None), ("sync-inside", lambda: launch("a", 900, "cudaMemcpy"))):
            assert [warning.kind for warning in gpuwhy.bench(function).timings[0].warnings] == [kind]
    """)


@pytest.mark.parametrize("kind", ["ZeroDivisionError", "KeyboardInterrupt", "gpuwhy.GpuwhyError"])
def test_an_exception_comes_through_unchanged_and_leaves_tracing_off(python, kind):
    python(f"""
        import gc
        error, calls = {kind}("mine"), itertools.count()

        def failing():
            if next(calls) == 4:
                assert cupti.FakeIsTracing()
                raise error

        with pytest.raises({kind}) as caught:
            gpuwhy.bench(failing)
        assert caught.value is error and not cupti.FakeIsTracing() and gc.isenabled() and gpu.close.called
        assert gpuwhy.bench(lambda: launch("a", 1000)).gpu.median_ns == 1000
    """)


def test_under_another_profiler_record_says_so_and_bench_uses_events(python):
    script = """
        with pytest.raises(gpuwhy.GpuwhyError, match="Another profiler"), gpuwhy.record():
            pass
        result = gpuwhy.bench(lambda: None)
        assert (result.method, result.gpu.median_ns, result.warnings[0].kind) == ("events", 7000, "events")
        print(result)
    """
    assert "between events" in python(script, FAKE_CUPTI_SUBSCRIBE="39")


def test_a_program_is_timed_over_several_runs(command, fake_environment):
    Path("app.py").write_text("""
import sys
from fake_cuda import *
cupti.FakeInit()
print("noise")
for number in range(12):
    kernel("k", 1000 * number, 1000 * number + 10, 1000 * number + (900 if number < 2 else 110), number + 1)
sys.exit(len(sys.argv) - 1)
""")
    result = json.loads(command("bench", "--json", "--", sys.executable, "app.py", env=fake_environment).stdout)
    (kernel,) = result["kernels"]
    assert (result["runs"], kernel["per_run"], kernel["time"]["high_ns"], kernel["first_ns"]) == (
        6,
        12,
        100_000,
        890_000,
    )
    failed = command("bench", sys.executable, "app.py", "fail", env=fake_environment)
    assert (failed.returncode, "exited with status 1 in run 1" in failed.stderr) == (1, True)

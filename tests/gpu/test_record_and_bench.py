"""`record` and `bench` on a real GPU. Each script has a process of its own, since CUPTI's state is the process's."""

import importlib.util
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

pytestmark = pytest.mark.gpu


def run(script, *needs):
    if missing := [name for name in needs if not importlib.util.find_spec(name)]:
        pytest.skip(f"needs {missing}")
    Path("script.py").write_text(f"import gpuwhy, {', '.join(needs)}\n{textwrap.dedent(script)}")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=120, check=False)
    print(done.stdout)
    assert done.returncode == 0, done.stderr


def test_recording_again_and_again_with_pytorch_and_its_profiler():
    run(
        """
        def kinds(benchmark):
            print(benchmark)
            return {w.kind for w in (*benchmark.warnings, *benchmark.timings[0].warnings)} - {"drift", "two-modes"}

        with gpuwhy.record() as first:  # before CUDA has started
            x, side = torch.ones(1 << 20, device="cuda"), torch.cuda.Stream()
        assert gpuwhy.report(first.trace).counts.kernels == 1
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            x.add_(1).mul_(1)
        for count in (3, 5):
            with gpuwhy.record() as recording, recording.range("step"), torch.cuda.stream(side):
                for _ in range(count):
                    x.add_(1)
                graph.replay()
            report = gpuwhy.report(recording.trace, range="step")
            assert (report.counts.kernels, report.quality, len(report.devices)) == (count + 2, (), 1), report
            assert "non_blocking" in recording.trace.table("streams")["kind"].to_pylist()

        def on_the_side():
            with torch.cuda.stream(side):
                x.add_(1)

        pair = gpuwhy.bench(on_the_side, lambda: x.add_(1).add_(1), l2="warm")
        assert kinds(pair) == set() and 1.8 < pair.timings[1].ratio.median < 2.2
        assert kinds(gpuwhy.bench(lambda: x.sum().item())) == {"sync-inside"}
        assert kinds(gpuwhy.bench(lambda: None)) == {"no-gpu-work"}

        with torch.profiler.profile() as profile:
            assert kinds(gpuwhy.bench(lambda: x.add_(1), seconds=0.01)) == {"events"}
        assert any(event.device_time for event in profile.key_averages())
        later = gpuwhy.bench(lambda: x.add_(1), l2="warm")
        print(later)
        assert later.method == "events" or abs(later.gpu.median_ns / pair.gpu.median_ns - 1) < 0.2
        """,
        "torch",
    )


@pytest.mark.parametrize(
    ("library", "setup"),
    [
        ("cupy", "x = cupy.ones(1 << 20); step = lambda: x * 2"),
        ("jax", "x, double = jax.numpy.ones(1 << 20), jax.jit(lambda x: x * 2); step = lambda: double(x)"),
        (
            "numba",
            # Some releases of numba-cuda use a name that NumPy has removed.
            "import numpy; numpy.row_stack = numpy.vstack\nimport numba.cuda as cuda\nx = cuda.device_array(1 << 20)\n"
            "@cuda.jit\ndef fill(x): x[cuda.grid(1)] = 2\nstep = lambda: fill[4096, 256](x)",
        ),
    ],
)
def test_other_libraries(library, setup):
    check = (
        "b = gpuwhy.bench(step); print(b); assert b.method == 'cupti' and [k.runs_per_call for k in b.kernels] == [1]"
    )
    run(f"{setup}\n{check}\nassert 1000 < b.gpu.median_ns < b.latency.median_ns < b.timings[0].first_call_ns", library)

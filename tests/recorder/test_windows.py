"""Recording only a part of a run."""

import sys
from pathlib import Path

import pytest
from asking import rows

import gpuwhy

UNTIL = """
    def until(is_open):
        while os.path.exists(os.environ["GPUWHY_SPOOL"] + "/paused") == is_open:
            time.sleep(0.01)
        time.sleep(0.2)
    cupti.FakeInit()
"""


def kernels(file="app.gpuwhy"):
    assert len(rows("calls", "name", file=file)) >= len(rows("activities", "name", file=file))
    return [name for (name,) in rows("activities", "name", file=file)]


def test_only_the_instances_of_a_range_are_recorded(record):
    done = record(
        """
        cupti.FakePush(b"step"), cupti.FakeInit(), launch_now("first"), cupti.FakePop()
        cupti.FakePush(b"other"), launch_now("between")
        cupti.FakePush(b"step"), cupti.FakePush(b"step"), cupti.FakePop(), launch_now("second"), cupti.FakePop()
        launch_now("after")
        """,
        "--capture-range=step",
    )
    assert (kernels(), set(rows("ranges", "name"))) == (["first", "second"], {("step",)})
    assert "step: 3 passes" in done.stderr and rows("devices", "name") == [("Fake GPU",)]


PROFILED = """
cupti.FakeInit()
for name in ("first", "second"):
    launch_now("outside"), cupti.FakeProfiler(1), launch_now(name), cupti.FakeProfiler(0)
"""


def test_the_profiler_api_opens_and_shuts_the_window_only_on_request(record, command, fake_environment):
    assert "cudaProfilerApi: 2 passes" in record(PROFILED, "--capture-range", "cudaProfilerApi").stderr
    assert kernels() == ["first", "second"]
    for switch in ("on", "off"):
        done = command("nvprof", "--profile-from-start", switch, sys.executable, "app.py", env=fake_environment)
        assert ("second" in done.stderr, "outside" in done.stderr) == (True, switch == "on")


def test_a_delay_and_a_duration_save_while_the_program_runs_on(record):
    script = """
    launch_now("early"), until(True), launch_now("inside"), until(False), launch_now("late")
    while not os.path.exists("app.gpuwhy"):
        time.sleep(0.02)
    raise SystemExit(5)
    """
    done = record(UNTIL + script, "--delay", "2", "--duration", "1s")
    assert (done.returncode, kernels(), gpuwhy.load("app.gpuwhy").damage) == (5, ["inside"], {})
    assert len(list(Path().glob("*.gpuwhy"))) == 1


def test_each_pair_of_signals_saves_a_trace_and_the_program_gets_none(record):
    script = """
    import signal
    for name in ("first", "second"):
        launch_now("outside")
        os.kill(os.getppid(), signal.SIGUSR2), until(True), launch_now(name)
        os.kill(os.getppid(), signal.SIGUSR2), until(False)
    """
    done = record(UNTIL + script, "--signal", "usr2", "-o", "server.gpuwhy")
    assert (done.returncode, kernels("server.gpuwhy"), kernels("server-2.gpuwhy")) == (0, ["first"], ["second"])
    assert rows("devices", "name", file="server-2.gpuwhy") == [("Fake GPU",)]


def test_a_size_cap_stops_the_recording(record):
    done = record(UNTIL + '    cupti.FakeLaunches(1, 2000), until(False), launch_now("late")', "--max-size", "100kB")
    assert (done.returncode, set(kernels())) == (0, {"tiny"})
    assert "Stopped recording at --max-size" in done.stderr


@pytest.mark.parametrize(
    ("flag", "message"), [("--delay=60", "while the window was open"), ("--capture-range=typo", "named 'typo'")]
)
def test_a_window_that_never_opens_is_explained(record, flag, message):
    done = record('cupti.FakeInit(), launch_now("k")', flag)
    assert (done.returncode, done.stderr.count("\n"), message in done.stderr) == (0, 1, True)


@pytest.mark.parametrize("flag", ["--delay=soon", "--signal=KILL", "--max-size=5", "--duration=-1"])
def test_a_bad_flag_starts_nothing(record, flag):
    done = record('print("ran")', flag)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(("flags", "others"), [((), [("cudaStreamCreate",)]), (("--light",), [])])
def test_a_light_recording_has_only_calls_that_launch_or_wait(record, flags, others):
    record('cupti.FakeInit(), live("cudaMemcpy"), launch_now("k"), live("cudaStreamCreate")', *flags)
    assert (rows("calls", "name"), kernels()) == ([("cudaMemcpy",), ("cudaLaunchKernel",), *others], ["k"])

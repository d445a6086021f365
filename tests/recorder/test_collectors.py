"""A collector that cannot start costs the recording, and never the program."""

MEMSET_KIND = "2"  # This is CUPTI_ACTIVITY_KIND_MEMSET, which is switched on after calls and kernels.


def test_a_failed_start_switches_everything_off_again_and_the_program_runs_on(record):
    script = """
        cupti.FakeIsTracing.restype = ctypes.c_bool
        cupti.FakeInit()
        launch_now("unseen")
        print("tracing:", cupti.FakeIsTracing())
    """
    assert record(script).stdout == "tracing: True\n"

    done = record(script, FAKE_CUPTI_REFUSED_KIND=MEMSET_KIND)

    assert (done.returncode, done.stdout) == (0, "tracing: False\n")
    assert "Nothing was recorded" in done.stderr

import os
import pty
import subprocess
import sys
import time

import pytest

REPORT = [sys.executable, "-m", "gpuwhy", "report", "-", "--json"]


@pytest.fixture
def trace(fixtures):
    return (fixtures / "feed.pageable.json.gz").read_bytes()


def test_slow_work_is_named_on_a_terminal_and_erased_afterwards(trace):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        REPORT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=theirs, env=environment
    ) as child:
        shown = b""
        while b"Reading the trace" not in shown:  # It waits for its input for as long as this takes.
            shown += os.read(ours, 1000)
        output = child.communicate(trace)[0]
    os.write(theirs, b"end")
    while not shown.endswith(b"end"):
        shown += os.read(ours, 1000)
    assert shown.endswith(b"\x1b[2Kend")  # The last thing that it wrote erases a line.
    assert output.startswith(b"{")


def test_a_killed_command_leaves_the_cursor_shown():
    ours, theirs = pty.openpty()
    with subprocess.Popen(REPORT, stdin=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as child:
        shown = b""
        while shown.count(b"Reading the trace") < 5:  # The spinner has turned a few times by then.
            shown += os.read(ours, 1000)
        child.terminate()
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")


def test_a_pipe_gets_no_progress(trace):
    with subprocess.Popen(REPORT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        time.sleep(2)
        assert child.communicate(trace)[1] == b""

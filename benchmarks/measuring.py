"""What a command costs."""

import subprocess
import sys

# A process inherits its parent's peak memory, so a small one has to start the command.
MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024)
sys.exit(bool(status))
"""


def cost_of(*command):
    """Seconds, and peak memory in bytes."""
    words = [sys.executable, "-S", "-c", MEASURE, *map(str, command)]
    return tuple(map(float, subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout.split()))

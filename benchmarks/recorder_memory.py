"""A recorded program's memory over ten million launches: python benchmarks/recorder_memory.py"""

import os
import subprocess
import time
from pathlib import Path

from scenes import command

from gpuwhy.recording.recorder import recorder

with recorder() as session:
    words = command("launch_storm slow kernels=1000000 passes=9")
    environment = session.environment(words[0])
    program, sizes = subprocess.Popen(words, env=environment), []
    while program.poll() is None:
        pages = int(Path(f"/proc/{program.pid}/statm").read_text().split()[1])
        written = sum(file.stat().st_size for file in Path(environment["GPUWHY_SPOOL"]).glob("*.spool"))
        sizes.append((written, pages * os.sysconf("SC_PAGE_SIZE")))
        time.sleep(0.2)
for share in (0.1, 0.5, 0.95):
    written, resident = next(size for size in sizes if size[0] >= share * sizes[-1][0])
    print(f"{share:.0%} of the launches: {written / 1e6:.0f} MB written, {resident / 1e6:.0f} MB resident")

"""CUDA's rarer orderings on a real GPU. GPUWHY_OTHER_CUPTI names a second CUPTI to try."""

import os
import subprocess
from pathlib import Path

import pytest
from asking import rows
from order_checks import CHECKS, RECORDER_CHECKS

import gpuwhy

pytestmark = pytest.mark.gpu
WAYS = {"default": ([], {}), "light": (["--light"], {})}
if other := os.environ.get("GPUWHY_OTHER_CUPTI"):
    WAYS["other CUPTI"] = ([], {"GPUWHY_CUPTI": other})


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("program", CHECKS)
def test_each_wait_has_its_cause(command, compiled, program, way):
    flags, settings = WAYS[way]
    done = command("run", *flags, compiled(program), env=os.environ | settings)
    assert (done.returncode, done.stdout) == (0, "18 host functions ran\n" if program == "captures" else "")
    trace = gpuwhy.load(f"{program}.gpuwhy")
    for check in CHECKS[program] + RECORDER_CHECKS[program]:
        check(trace)


def test_processes_get_one_device_id_for_each_physical_gpu(command, compiled):
    uuids = subprocess.check_output(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], text=True).split()[:2]
    lines = [f"CUDA_VISIBLE_DEVICES={uuid} {compiled('transfers')}" for uuid in 2 * uuids]
    Path("all.sh").write_text("\n".join(lines))
    assert command("run", "-o", "app.gpuwhy", "sh", "-e", "all.sh").returncode == 0
    placed = set(rows("activities", "process", "device"))
    assert sorted(device for _, device in placed) == sorted(2 * list(range(len(uuids))))

"""A real Dask scheduler and two workers, on loopback."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from job import write_job

import gpuwhy

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster():
    def start(role, *words):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host=127.0.0.1", "--no-dashboard", *words]
        return subprocess.Popen([*command, "--scheduler-file=scheduler.json", "--dashboard-address=127.0.0.1:0"])

    processes = [start("scheduler", "--port=0")]
    processes += [start("worker", "--no-nanny", "--nthreads=1", f"--name={name}") for name in "ab"]
    try:
        with distributed.Client(scheduler_file="scheduler.json", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield json.loads(Path("scheduler.json").read_text())["address"], client, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_result_also_when_a_worker_is_killed(cluster, cli):
    address, client, victim = cluster
    folder = write_job("job", 40, slow={7: {"kernel": 800}})
    (folder / "worker3.json").write_text("")
    local = gpuwhy.report_job(folder)
    assert (local.stragglers[0].rank, len(local.left_out)) == (7, 1)
    assert cli("report", folder, "--json", "--scheduler", address).stdout == cli("report", folder, "--json").stdout

    def is_midway(dask_scheduler):
        worker = next(worker for worker in dask_scheduler.workers.values() if worker.name == "a")
        return bool(worker.processing and worker.has_what)

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(gpuwhy.report_job, folder, scheduler=address)
        while not client.run_on_scheduler(is_midway):
            assert not result.done()
            time.sleep(0.005)
        victim.kill()
        assert result.result(timeout=120) == local
    assert len(client.nthreads()) == 1


def test_an_address_that_is_none_gets_one_line(cli):
    done = cli("report", write_job("job", 2), "--scheduler", "nonsense://127.0.0.1")
    assert (done.returncode, done.stderr.count("\n"), "No Dask scheduler" in done.stderr) == (2, 1, True)

"""Several traces as one job."""

import json
import os
import shutil
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest
from job import TRANSFER, write_job
from written import Written

import gpuwhy


def blamed(job):
    return [(straggler.rank, straggler.cause, straggler.where) for straggler in job.stragglers]


def test_the_straggler_among_256_ranks_is_named_with_its_cause(cli):
    done = cli("report", write_job("job", 256, steps=4, slow={201: {"host": 1500}}))
    assert done.stdout.startswith("256 ranks: ")
    text = " ".join(done.stdout.split())
    assert "Rank 201 holds the others up" in text and "last to 4 of 4 collectives" in text
    assert "in host code (range load_batch)" in text and text.count("holds the others up") == 1
    assert "gpuwhy report job/worker201.json" in text and len(done.stdout.splitlines()) < 45


@pytest.mark.parametrize("numbered", [True, False])
def test_collectives_split_into_transfer_and_waiting_whatever_the_clocks_read(numbered):
    job = gpuwhy.report_job(write_job("job", 4, slow={2: {"kernel": 1000}}, numbered=numbered, jitter=0))
    assert (job.matched_by_sequence, job.matched_by_order) == ((6, 0) if numbered else (0, 6))
    assert [rank.waiting_ns for rank in job.ranks] == pytest.approx([6e6, 6e6, 0, 6e6], rel=1e-3)
    assert [rank.transfer_ns for rank in job.ranks] == pytest.approx([6000 * TRANSFER] * 4, rel=1e-3)
    assert blamed(job) == [(2, "kernel", "backward")]
    assert job.stragglers[0].cause_ns == pytest.approx(5e6, rel=0.01)  # The first lead-up does not count.


def test_ranks_that_take_turns_at_being_last_are_not_blamed():
    job = gpuwhy.report_job(write_job("job", 4, steps=60, jitter=2000))
    assert job.stragglers == ()
    assert "No one rank causes it." in " ".join(str(job).split())


def test_ranks_that_recorded_different_steps_match_by_number_and_never_by_order():
    settings = {"steps": 12, "jitter": 3000, "missing": {0: [0], 1: [11]}, "slow": {1: {"host": 4000}}}
    numbered = gpuwhy.report_job(write_job("numbered", 2, **settings))
    assert (numbered.matched_by_sequence, [straggler.rank for straggler in numbered.stragglers]) == (10, [1])
    plain = gpuwhy.report_job(write_job("plain", 2, numbered=False, **settings))
    assert ([rank.matched for rank in plain.ranks], plain.stragglers) == ([0, 0], ())


@pytest.mark.parametrize("name", ["ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t", "ncclDevKernel_Broadcast_RING_LL"])
def test_where_members_need_not_wait_for_each_other_nothing_is_claimed(name):
    job = gpuwhy.report_job(write_job("job", 2, slow={1: {"host": 900}}, numbered=False, name=name, world_size=128))
    assert (job.stragglers, job.matched_by_order) == ((), 0)
    assert str(job).startswith("2 of 128 ranks") and "No collective could be matched" in str(job)


def test_findings_are_merged_and_the_json_has_a_reports_keys(cli, fixtures):
    for number, name in enumerate(["pipeline.one_stream", "host_func.callbacks", "pipeline.one_stream"]):
        trace = gpuwhy.load(fixtures / f"{name}.sqlite.gz")
        replace(trace, origin=replace(trace.origin, zero_ns=number)).save(f"{number}.gz")
    job = json.loads(cli("report", "0.gz", "1.gz", "2.gz", "--range", "work", "--json").stdout)
    alone = [gpuwhy.report(gpuwhy.load(f"{number}.gz"), range="work") for number in range(3)]
    found = {entry["kind"]: (entry["ranks"], entry["saving_ns"]) for entry in job["findings"] if not entry["is_minor"]}
    assert found["serial-copies"] == ([0, 2], alone[0].findings[0].saving_ns) and found["host-function"][0] == [1]
    assert job["counts"]["kernels"] == sum(report.counts.kernels for report in alone)
    assert sum(job["critical_path"].values()) == job["wall_ns"] == max(report.wall_ns for report in alone)


def test_unreadable_and_repeated_ranks_are_reported_and_the_rest_still_are(cli):
    folder = write_job("job", 4, slow={3: {"host": 900}})
    (folder / "worker1.json").write_bytes(b"\0" * 100)
    shutil.copy(folder / "worker2.json", folder / "worker2.again.json")
    job = gpuwhy.report_job(folder)
    assert ([rank.rank for rank in job.ranks], job.stragglers[0].rank) == ([0, 2, 3], 3)
    assert [Path(entry.file).name for entry in job.left_out] == ["worker1.json", "worker2.again.json"]
    done = cli("report", folder)
    assert done.returncode == 0
    assert "3 of 4 ranks" in done.stdout and "worker1.json is not a trace" in done.stdout


def test_a_folder_with_nothing_to_report_gets_one_line(cli):
    Path("empty").mkdir()
    for words in (["empty"], ["a", "b"], [write_job("job", 2), "--range", "absent"], ["-", "job"]):
        done = cli("report", *words)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_the_processes_of_one_trace_can_be_ranks(cli):
    written = Written()
    for step in range(6):
        for process, length in ((1, 100), (2, 700)):
            at = 1000 * step + 10
            written.kernel("work", at, (at + 10, at + 10 + length), process=process)
            written.kernel("ncclDevKernel_AllGather", at + 6, (at + 11 + length, at + 800), process=process)
    written.trace().save("both.gpuwhy")
    assert "Rank 1 holds the others up by 3.60 ms" in cli("report", "--ranks", "both.gpuwhy").stdout


def test_a_worker_that_dies_costs_only_its_rank():
    folder = write_job("job", 3)
    os.mkfifo("stuck")

    def kill_its_reader():
        with open("stuck", "wb"):
            time.sleep(0.5)
            for child in " ".join(file.read_text() for file in Path("/proc/self/task").glob("*/children")).split():
                if any(link.resolve().name == "stuck" for link in Path(f"/proc/{int(child)}/fd").glob("*")):
                    os.kill(int(child), signal.SIGKILL)

    threading.Thread(target=kill_its_reader, daemon=True).start()
    job = gpuwhy.report_job("stuck", folder)
    assert len(job.ranks) == 3
    assert [entry.reason.split(",")[0] for entry in job.left_out] == ["stuck ended the process that read it"]


def test_a_sync_that_waits_for_a_collective_without_a_launch_waits_for_its_own_stream():
    write_job("d", 3, 10, slow={1: {"host": 1500}}, lost=("call", "correlation"), numbered=False)
    assert "device-sync" not in [finding.kind for finding in gpuwhy.report(gpuwhy.load("d/worker0.json")).findings]

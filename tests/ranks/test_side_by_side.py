"""A job's ranks on one timeline, and the command that writes it. Planted times are microseconds."""

import json
import os
import shlex
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from job import TRANSFER, merge_job, write_front_end, write_job

import gpuwhy
from gpuwhy.answers.ranks.inputs import Reading
from gpuwhy.answers.ranks.side_by_side import view as view_module
from gpuwhy.answers.ranks.side_by_side.view import job_view
from gpuwhy.answers.timeline.events import EVENT_KINDS
from gpuwhy.output.html.job_content import job_content

LATE = {2: {"host": 1500}}


def view_of(*paths, **reading):
    return job_view(list(map(str, paths)), Reading(**reading))


def merged(ranks, **options):
    """Return a job as one file, which is read without starting workers."""
    return merge_job(write_job("job", ranks, **options), "merged.json")


def collectives_by_row(view, column):
    """Return a column of the collectives in each row at the top, by the row's name."""
    events, tracks = view.timeline.laid_out.events.columns, view.timeline.laid_out.tracks
    values = events["start"] + events["length"] if column == "end" else events[column]
    rows = [(index, track) for index, track in enumerate(tracks.tracks) if track.group == "Collectives"]
    return {track.name: values[tracks.engine == index] for index, track in rows}


def content_in(page):
    text = Path(page).read_text("utf-8")
    return json.loads(text.split('id="content">')[1].split("</script>")[0])


def rewrite(file, change):
    trace = json.loads(Path(file).read_text())
    for event in trace["traceEvents"]:
        change(event)
    Path(file).write_text(json.dumps(trace))


@pytest.mark.parametrize("numbered", [True, False])
def test_ranks_with_different_clocks_leave_each_collective_together(numbered):
    view = view_of(merged(4, slow=LATE, numbered=numbered))
    ends = np.stack(list(collectives_by_row(view, "end").values()))
    assert ends.shape == (4, 6)
    assert np.ptp(ends, axis=0).max() < 2000
    waits = collectives_by_row(view, "waiting")
    assert not waits.pop("rank 2").any()
    assert np.allclose(list(waits.values()), 1_500_000, atol=25_000)
    matched = view.timeline.matched
    assert set(matched.last_rank) == {2} and set(matched.members) == {4}
    assert np.allclose(matched.transfer, 1000 * TRANSFER, atol=100)
    assert not view.unaligned


def test_ranks_that_recorded_different_steps_are_aligned_by_those_that_they_share():
    view = view_of(write_job("job", 2, steps=8, missing={1: (0, 1, 2)}))
    ends = collectives_by_row(view, "end")
    assert np.allclose(ends["rank 0"][3:], ends["rank 1"], atol=2000, rtol=0)


def test_a_rank_is_aligned_through_another_with_which_it_shares_a_group():
    folder = write_job("job", 3, steps=8, missing={0: (4, 5, 6, 7), 2: (0, 1, 2, 3)})
    view = view_of(folder)
    ends = collectives_by_row(view, "end")
    assert not view.unaligned
    assert np.allclose(np.concatenate([ends["rank 0"], ends["rank 2"]]), ends["rank 1"], atol=2000, rtol=0)


def test_clocks_that_drift_agree_where_the_page_opens():
    folder = write_job("job", 2, steps=200, late={1: 50_000})
    zero = json.loads((folder / "worker0.json").read_text())["traceEvents"][0]["ts"]
    rewrite(folder / "worker0.json", lambda event: event.update(ts=zero + 1.0002 * (event["ts"] - zero)))
    view = view_of(folder)
    first, second = collectives_by_row(view, "end").values()
    assert view.home[0] <= first[0] <= view.home[1]
    assert abs(first[0] - second[0]) < 20_000 < abs(first[-1] - second[-1])


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_rank_that_shares_no_collective_is_said_not_to_be_aligned(is_merged):
    folder = write_job("job", 3)
    rewrite(folder / "worker2.json", lambda event: event["args"].update({"Process Group Name": "other"}))
    view = view_of(merge_job(folder, "merged.json") if is_merged else folder)
    assert list(collectives_by_row(view, "start")) == ["rank 0", "rank 1", "rank 2 (not aligned)"]
    assert "The times of rank 2 are not aligned with those of rank 0" in job_content(view)["windowNote"]
    assert np.diff(view.span) < 20_000_000  # Its clock is minutes from the others', and would leave the page empty.


def test_an_event_is_explained_by_those_of_its_own_rank():
    view = view_of(merged(3, slow=LATE))
    laid_out = view.timeline.laid_out
    columns = laid_out.events.columns
    rank = np.array([track.group.split(" · ")[0] for track in laid_out.tracks.tracks])[laid_out.tracks.home]
    assert list(dict.fromkeys(rank)) == ["Rank 2", "Rank 0", "Rank 1"]
    for link in (columns["cause"], columns["partner"]):
        assert (rank[link[link >= 0]] == rank[link >= 0]).all()
    call, name, _ = laid_out.events.waited_for
    assert {laid_out.strings[index] for index in columns["name"][call]} == {"cudaDeviceSynchronize"}
    assert {laid_out.strings[index] for index in name} == {"backward", "ncclDevKernel_AllReduce_Sum_f32"}
    assert set(rank[call]) == set(rank[view.timeline.gaps.call]) == set(rank)


def test_of_many_ranks_the_table_has_all_and_the_timeline_the_most_telling():
    view = view_of(merged(12, steps=10, slow={11: {"kernel": 900}}))
    content = job_content(view)
    assert len(view.drawn) == 8 and view.drawn[0] == 11
    assert [row["rank"] for row in content["job"]["table"]["rows"]] == list(range(12))
    assert content["windowNote"].startswith("Only 8 of the 12 ranks are drawn")


@pytest.mark.parametrize("second", [1, 5, 10])
def test_a_slow_rank_that_a_slower_one_hides_is_drawn(second):
    view = view_of(merged(24, slow={7: {"host": 950}, second: {"kernel": 850}}))
    assert second in view.drawn


def test_a_damaged_rank_is_named_on_the_page_and_in_the_terminal(cli):
    file = write_job("job", 2, steps=10) / "worker1.json"
    file.write_text(file.read_text()[:-900])
    view = view_of("job")
    assert [rank.damage for rank in view.report.ranks] == [(), ("cut-off",)]
    note = job_content(view)["notes"][-1]
    assert note.startswith("The file is cut off") and note.endswith("This is so on rank 1.")
    assert note in " ".join(cli("report", "job").stdout.split())
    assert cli("html", file).returncode == 0
    assert content_in("worker1.html")["notes"][-1] == note.removesuffix(" This is so on rank 1.")


def test_a_log_beside_the_ranks_does_not_hide_why_they_are_refused(cli):
    folder = write_job("job", 2)
    (folder / "slurm.out").write_text("epoch 1: loss 0.3\n")
    result = cli("html", folder / "slurm.out", folder, "--range", "absent")
    assert "No range is named 'absent'" in result.stderr


def test_of_long_traces_the_same_time_is_kept_of_every_rank(monkeypatch):
    monkeypatch.setattr(view_module, "MOST_EVENTS", 180)
    view = view_of(write_job("job", 3, steps=60, slow=LATE, missing={0: range(5)}))
    assert 120 < len(view.timeline) < 200
    ends = np.stack([end[end <= view.span[1]] for end in collectives_by_row(view, "end").values()])
    assert np.ptp(ends, axis=0).max() < 2000
    (delay,) = view.delays.values()
    assert view.timeline.laid_out.events.columns["kind"][delay.event] == EVENT_KINDS.index("communication")
    assert view.span[0] <= view.home[0] < view.home[1] <= view.span[1]
    content = job_content(view)
    assert f"{len(view.timeline)} of 1,050 events. Choose another part with --window" in content["windowNote"]
    assert content["findings"][0]["worst"] >= 0


def test_a_rank_may_have_nothing_in_the_time_that_is_kept(monkeypatch):
    monkeypatch.setattr(view_module, "MOST_EVENTS", 90)
    view = view_of(write_job("job", 3, steps=40, late={0: 50_000}, missing={2: range(30)}))
    counts = {name: len(ends) for name, ends in collectives_by_row(view, "end").items()}
    assert counts["rank 0"] and counts["rank 1"] and not counts["rank 2"]
    assert job_content(view)["job"]["blame"][0]["delay"]


def test_the_page_opens_where_the_clocks_were_aligned_though_it_is_cut(monkeypatch):
    monkeypatch.setattr(view_module, "MOST_EVENTS", 6000)
    view = view_of(write_job("job", 2, steps=1500, slow={1: {"host": 20_000}}, seed=1))
    first, second = (
        end[(end > view.home[0]) & (end < view.home[1])] for end in collectives_by_row(view, "end").values()
    )
    assert np.abs(first - second).max() < 5000 < view.timeline.misalignment.max()


def test_the_page_opens_on_a_late_start():
    view = view_of(merged(2, steps=30, late={1: 30_000}))
    first_start = min(start[0] for start in collectives_by_row(view, "start").values())
    assert view.home[0] <= first_start and np.diff(view.home) < np.diff(view.span) / 2


def test_the_page_says_what_the_terminal_says(cli):
    folder = write_job("runs", 3, steps=10, slow=LATE)
    write_front_end(folder / "front.json")
    printed = cli("report", folder).stdout
    assert cli(*shlex.split(printed.splitlines()[-1])[1:]).stderr == "gpuwhy: Saved runs.html\n"
    content, words = content_in("runs.html"), " ".join(printed.replace("runs/", "").split())
    job = content["job"]
    said = [job["headline"], job["blame"][0]["text"], *job["circumstances"], content["findings"][0]["saving"]]
    said += [" ".join(row["cells"]) for row in job["table"]["rows"]]
    assert [text for text in (*said, *content["notes"]) if text not in words] == []
    assert job["leftOut"] == {"title": "Left out: 1 trace", "reasons": ["front.json has no GPU work."]}
    for row, rank in zip(job["table"]["rows"], gpuwhy.report_job(folder).ranks, strict=True):
        assert sum(row["ns"]) == pytest.approx(rank.instances_ns / rank.instances)


def test_a_jobs_result_still_shows_its_text_in_a_notebook():
    shown = gpuwhy.report_job(merged(3, slow=LATE))._repr_html_()
    assert "Rank 2 holds the others up" in shown and "gpuwhy html" not in shown


def test_a_job_in_any_form_gives_the_same_page(cli):
    folder = write_job("runs", 2, slow={1: {"host": 900}})
    archive = shutil.make_archive("packed", "gztar", ".", "runs")
    merge_job(folder, "one.json")
    forms = {"runs": [folder], "packed": [archive], "job": sorted(folder.iterdir()), "one": ["one.json", "--ranks"]}
    verdicts = []
    for name, words in forms.items():
        assert cli("html", *words).returncode == 0
        verdicts.append(content_in(f"{name}.html")["job"]["blame"])
    assert verdicts[0] and all(verdict[0]["text"] == verdicts[0][0]["text"] for verdict in verdicts)
    assert cli("report", "one.json", "--ranks").stdout.endswith("gpuwhy html one.json --ranks\n")


def test_range_and_window_go_for_every_rank(cli):
    file = merged(2, steps=10, annotation="sync")
    result = cli("html", file, "--ranks", "--range", "sync", "-o", "-")
    assert " a pass" in result.stdout.split('"headline":')[1][:60]
    result = cli("html", write_job("job", 2, steps=10), "--window", "0ms:10ms")
    assert "This is only the window 0s:10ms" in result.stderr
    content = content_in("job.html")
    assert content["timeline"]["span"][1] < 12_000_000
    assert content["job"]["circumstances"][0].startswith("This is only the window")


def test_the_page_names_no_folder_of_the_users(cli, tmp_path):
    folder = write_job(tmp_path / "job", 2, slow={1: {"host": 900}})
    for file in folder.iterdir():
        file.write_text(file.read_text().replace("load_batch", "load /home/ada/data"))
    shutil.copy(folder / "worker0.json", folder / "zcopy.json")
    page = cli("html", folder, "-o", "-").stdout
    assert "load ~/data" in page and "is the same recording as" in page
    assert "/home/ada" not in page and str(tmp_path) not in page


def test_a_page_in_the_jobs_folder_is_no_rank(cli, monkeypatch):
    monkeypatch.chdir(write_job("job", 1))
    assert [cli("html", ".").returncode for _ in range(2)] == [0, 0]
    assert not gpuwhy.report_job(".").left_out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["job", "-o", "job/worker0.json"], "job/worker0.json is the input"),
        (["job", "--ncu", "job/worker0.json"], "--ncu goes with one trace"),
        (["job", "--window", "soon"], "Cannot read --window soon"),
        (["job", "--range", "absent"], "absent"),
        (["job", "-"], "A job cannot be read from standard input"),
        (["job", "pipe"], "pipe is a pipe"),
        (["empty"], "empty has no files"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(cli, words, message):
    before = (write_job("job", 1) / "worker0.json").read_bytes()
    os.mkfifo("pipe")
    os.mkdir("empty")
    result = cli("html", *words)
    assert result.returncode == 2 and message in result.stderr and result.stderr.count("\n") == 1
    assert not list(Path().glob("*.html")) and Path("job/worker0.json").read_bytes() == before


@pytest.mark.parametrize("log", ["epoch 1: loss 0.3\n", "[rank0] starting\n", ""])
def test_an_archive_of_one_trace_and_a_log_is_that_trace(cli, log):
    folder = write_job("job", 1)
    (folder / "train.log").write_text(log)
    archive = Path(shutil.make_archive("run", "zip", ".", "job")).name
    result = cli("report", archive, "--json")
    assert result.stdout == cli("report", "run.zip/job/worker0.json", "--json").stdout
    assert "Reading only run.zip/job/worker0.json" in result.stderr
    assert cli("html", archive).returncode == 0 and "job" not in content_in("run.html")


def test_an_archive_of_one_rank_and_a_damaged_one_stays_a_job(cli):
    folder = write_job("job", 2)
    (folder / "worker1.json").write_text('{"traceEv')
    with tarfile.open("run.tar", "w") as archive:
        archive.add(folder)
    assert cli("report", "run.tar").stdout.startswith("1 of 2 ranks")


def test_a_window_without_gpu_work_is_named_as_the_reason():
    file = write_job("job", 1) / "worker0.json"
    trace = json.loads(file.read_text())
    first = trace["traceEvents"][0]
    trace["traceEvents"].append(first | {"cat": "cuda_runtime", "name": "cudaGetDevice", "dur": 1})
    file.write_text(json.dumps(trace))
    with pytest.raises(gpuwhy.GpuwhyError, match=r"has no GPU work\. Only the window"):
        gpuwhy.report_job(file, window=(0, 100_000))

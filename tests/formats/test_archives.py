"""An archive of one trace is that trace, and one of several is a job."""

import io
import os
import random
import re
import shlex
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from job import write_job
from samples import torch_json
from written_xla import jax_training

import gpuwhy
from gpuwhy.readers.io.input_stream import InputStream

KINDS = ("tar", "tar.gz", "tar.xz", "tar.bz2", "zip")


def packed(kind, files):
    name = f"job.{kind}"
    if kind == "zip":
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, data in files.items():
                archive.writestr(member, data)
        return name
    with tarfile.open(name, f"w:{kind.partition('.')[2]}") as archive:
        for member, data in files.items():
            entry = tarfile.TarInfo(member)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return name


def ranks(count, folder="./run/"):
    return {folder + file.name: file.read_bytes() for file in write_job("job", count).iterdir()}


@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_of_ranks_gives_the_report_of_their_folder(kind, cli):
    archive = packed(kind, ranks(3) | {"run/._worker0.json": b"x", "README.txt": b"notes", "run/log.txt": b"hello"})
    job, unpacked = gpuwhy.report_job(archive), gpuwhy.report_job("job")
    assert [replace(rank, file="") for rank in job.ranks] == [replace(rank, file="") for rank in unpacked.ranks]
    assert [rank.file for rank in job.ranks] == [f"{archive}/run/worker{number}.json" for number in range(3)]
    assert [entry.reason.split(" is ")[0] for entry in job.left_out] == [f"{archive}/run/log.txt"]
    text = cli("report", archive).stdout
    assert text.startswith("3 ranks")
    hint = shlex.split(re.search("Next: gpuwhy (.*)", text)[1])
    assert cli(*hint).returncode == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_verb_for_one_trace_says_how_to_name_one(kind, cli):
    archive = packed(kind, ranks(2))
    done = cli("stats", archive)
    member = re.fullmatch(r"gpuwhy: \S+ is an archive of 2 files\..* as in (\S+)\.\n", done.stderr)[1]
    assert cli("stats", member).stdout == cli("stats", "job/worker0.json").stdout != ""
    assert "is not in the archive" in cli("stats", f"{archive}/other").stderr
    assert "is the input" in cli("html", member, "-o", archive).stderr


@pytest.mark.parametrize("kind", KINDS)
def test_one_trace_with_notes_or_with_its_source_is_one_trace(kind, cli):
    files = {"a.sqlite": torch_json().encode(), "a.nsys-rep": b"closed", "README.md": b"#", "train.py": b"pass"}
    Path("alone").write_text(torch_json())
    assert cli("report", packed(kind, files), "--json").stdout == cli("report", "alone", "--json").stdout != ""


@pytest.mark.parametrize("kind", KINDS)
def test_a_name_that_leads_out_of_the_archive_stays_in_it(kind):
    archive = packed(kind, ranks(2, folder="../../"))
    before = sorted(Path("..").rglob("worker*"))
    assert [rank.file for rank in gpuwhy.report_job(archive).ranks] == [f"{archive}/worker{n}.json" for n in (0, 1)]
    assert sorted(Path("..").rglob("worker*")) == before


@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_that_is_cut_off_never_passes_for_a_smaller_job(kind, cli):
    archive = packed(kind, ranks(4))
    whole = Path(archive).read_bytes()
    rng = random.Random(kind)
    in_the_files = len(whole.rstrip(b"\0")) * 9 // 10
    for length in (*rng.sample(range(600, in_the_files), 6), *range(1024, in_the_files, 512 * 37)):
        Path(archive).write_bytes(whole[:length])
        done = cli("report", archive)
        assert (done.returncode, "cut" in done.stderr, done.stderr.count("\n")) == (2, True, 1)


@pytest.mark.parametrize("count", [1, 3])
def test_a_report_unpacks_a_compressed_tar_once(count, cli, monkeypatch):
    archive = packed("tar.gz", dict(list(ranks(3).items())[:count]))
    unpacked = []
    as_file = InputStream.as_file
    monkeypatch.setattr(InputStream, "as_file", lambda stream: unpacked.append(stream.name) or as_file(stream))
    assert cli("report", archive).returncode == 0
    assert unpacked.count(archive) == 1


def test_a_tar_that_ends_between_two_files_is_cut_off(cli):
    archive = packed("tar", ranks(3))
    with tarfile.open(archive) as whole:
        os.truncate(archive, whole.getmembers()[2].offset)
    assert "cut-off" in cli("report", archive).stderr


def test_a_folder_with_only_folders_is_searched():
    Path("logs/plugins").mkdir(parents=True)
    write_job("logs/plugins/today", 2)
    assert len(gpuwhy.report_job("logs").ranks) == 2


def test_the_folder_of_one_jax_profile_is_that_trace(cli):
    run = Path("logs/plugins/profile/today")
    run.mkdir(parents=True)
    (run / "host.xplane.pb").write_bytes(jax_training().xplane())
    for derived in ("host.trace.json.gz", "perfetto_trace.json.gz"):
        (run / derived).write_bytes(jax_training().json())
    assert cli("report", "logs").stdout == cli("report", run / "host.xplane.pb").stdout != ""

"""An archive of one trace beside logs opens as that trace, whatever asks for it."""

import gzip
import shlex
import zipfile
from pathlib import Path

import pytest
from samples import NVPROF_TEXT

import gpuwhy

EXAMPLE = Path(__file__).parents[2] / "examples" / "uploads.gpuwhy"
OUTPUT = b"epoch 1: loss 0.3\n"
NOTICE = "gpuwhy: Reading only run.zip/trace.txt, since the archive's other files are logs with no timeline.\n"


def packed(files):
    with zipfile.ZipFile("run.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return "run.zip"


def beside_logs():
    """The names mislead, since only the content counts."""
    logs = {"a": OUTPUT, "b.json": NVPROF_TEXT, "c.gz": gzip.compress(OUTPUT), "d": b""}
    return packed(logs | {"trace.txt": EXAMPLE.read_bytes()})


@pytest.mark.parametrize(
    "words",
    [
        ("report", "--json"),
        ("explain", "cudaLaunchKernel", "--json"),
        ("kernels", "--json"),
        ("overlap", "--json"),
        ("whatif", "--fix", "needless-sync", "--json"),
        ("sql", "select count(*) from calls"),
        ("stats",),
    ],
)
def test_every_verb_reads_the_trace_and_says_so_once(cli, words):
    result = cli(words[0], beside_logs(), *words[1:])
    assert (result.returncode, result.stdout) == (0, cli(words[0], EXAMPLE, *words[1:]).stdout)
    assert result.stderr.count(NOTICE) == 1


def test_python_reads_the_trace_too():
    assert gpuwhy.report(gpuwhy.load(beside_logs())) == gpuwhy.report(gpuwhy.load(EXAMPLE))


def test_without_a_timeline_the_one_log_of_totals_is_read():
    Path("totals").write_text(NVPROF_TEXT)
    archive = packed({"a": OUTPUT, "totals.log": NVPROF_TEXT})
    assert gpuwhy.report(gpuwhy.load(archive)) == gpuwhy.report(gpuwhy.load("totals"))


@pytest.mark.parametrize("content", [EXAMPLE.read_bytes(), NVPROF_TEXT], ids=["timelines", "totals"])
def test_of_several_traces_one_is_suggested_by_its_content(content):
    archive = packed({"a": OUTPUT, "rank0.txt": content, "rank1.txt": content})
    with pytest.raises(gpuwhy.GpuwhyError, match="is an archive of 3 files") as refusal:
        gpuwhy.load(archive)
    assert shlex.split(str(refusal.value))[-1] == "run.zip/rank0.txt."

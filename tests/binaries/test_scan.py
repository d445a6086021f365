"""Containers, verdicts and damage, on binaries made by hand."""

import io
import json
import os
import random
import zipfile
from pathlib import Path

import pytest
from made_binaries import LDGSTS, NOP, UBLKCP, UTMALDG, archive, cubin, elf, fatbin, ptx
from written import Written

import gpuwhy
from gpuwhy.binary.architectures import capability_of
from gpuwhy.trace.tables.activities import Direction

CUBIN = cubin(90, {"_Z6copiesv": [NOP, LDGSTS, LDGSTS, UTMALDG], "plain": [NOP]})
ANSWERS = {("copies()", "sm_90"): {"cp.async": 2, "tma": 1}, ("plain", "sm_90"): {}}
LIBRARY = elf({".text": b"host code", ".nv_fatbin": fatbin(CUBIN) + bytes(24) + fatbin(CUBIN, codec="zstd")})


def wheel(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, data in members.items():
            zipped.writestr(f"package/{name}", data)
    return packed.getvalue()


CONTAINERS = {
    "cubin": CUBIN,
    "fatbin": fatbin(CUBIN),
    "lz4": fatbin(CUBIN, codec="lz4_raw"),
    "library": LIBRARY,
    "embedded cubin": elf({".rodata": b"abc" + CUBIN}),
    "windows": b"MZ" + bytes(99) + fatbin(CUBIN) + b"more",
    "archive": archive(host=elf({}) + b" ", device=LIBRARY),
    "wheel": wheel(readme=b"text", ours=LIBRARY, libcublas=cubin(90, {"theirs": [NOP]})),
}


def scanned(data, **options):
    Path("file").write_bytes(data)
    return gpuwhy.scan("file", **options)


def answers(scan):
    return {(kernel.name, kernel.arch): kernel.counts for kernel in scan.kernels}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same(name):
    scan = scanned(CONTAINERS[name])
    assert (answers(scan), len(scan.kernels), scan.problems) == (ANSWERS, 2, ())


def test_a_folder_with_two_variants_of_one_name(cli):
    for folder, code in (("a", [LDGSTS]), ("b", [NOP])):
        Path("cache", folder).mkdir(parents=True)
        Path("cache", folder, "matmul.cubin").write_bytes(cubin(80, {"matmul": code}))
        Path("cache", folder, "matmul.json").write_text("{}")
    kernels = json.loads(cli("scan", "cache", "--json").stdout)["kernels"]
    assert [(k["variant"], k["async_copy"], k["source"]) for k in kernels] == [
        (1, [], os.path.join("cache", "b", "matmul.cubin")),
        (2, ["cp.async"], os.path.join("cache", "a", "matmul.cubin")),
    ]


def test_ptx_counts_copies_and_not_comments_commits_or_prefetches():
    body = """// cp.async.ca.shared.global
    cp.async.commit_group; cp.async.bulk.prefetch.tensor.2d.L2.global [a]; cp.async.bulk.wait_group 0;
    cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [a], [b], 16;"""
    saved_on_windows = ptx(90, body).decode().replace("\n", "\r\n").encode("utf-16")
    assert answers(scanned(saved_on_windows)) == {("copies", "compute_90"): {"bulk": 1}}


def test_calls_are_followed_across_objects_and_a_missing_callee_is_unknown():
    caller = cubin(
        90, {"kernel": [NOP]}, {"middle": [NOP]}, [("kernel", "middle"), ("middle", "kernel"), ("middle", "far")]
    )
    (alone,) = scanned(caller).kernels
    assert (alone.async_copy, alone.reason) == (None, "unresolved_call")
    assert answers(scanned(archive(a=caller, b=cubin(90, {}, {"far": [UBLKCP]})))) == {("kernel", "sm_90"): {"bulk": 1}}


def test_a_later_architecture_is_unknown_and_an_old_one_has_none():
    old, new = scanned(fatbin(cubin(75, {"k": [LDGSTS]}), cubin(140, {"k": [NOP]}))).kernels
    assert (old.async_copy, old.reason, new.async_copy, new.reason) == ((), "old_arch", None, "unknown_encoding")


MANY = fatbin(
    cubin(75, {"copies": [NOP]}), cubin(80, {"copies": [LDGSTS]}), cubin(86, {"copies": [LDGSTS]}), ptx(75, "")
)


@pytest.mark.parametrize(
    ("gpu", "arch"),
    [("sm_75", "sm_75"), ("A100-SXM4-80GB", "sm_80"), ("8.9", "sm_86"), ("H100", "compute_75"), ("V100", None)],
)
def test_the_code_that_a_gpu_would_run(gpu, arch):
    scan = scanned(MANY, arch=gpu)
    assert ([kernel.arch for kernel in scan.kernels], scan.cannot_run) == (([arch], ()) if arch else ([], ("copies",)))


def test_gpus_with_similar_names_are_told_apart():
    names = ["rtx3090", "RTX A4000", "RTX 4000 Ada", "GeForce RTX 4070 Ti", "Quadro RTX 5000", "A10", "L40S", "GH200"]
    assert [capability_of(name) for name in names] == [86, 86, 89, 89, 75, 86, 89, 90]


@pytest.mark.parametrize(
    ("data", "flags", "message"),
    [
        (MANY, ["--arch", "sm_80", "--require", "copies"], ""),
        (MANY, ["--require", "copies"], "no async copy on sm_75"),
        (MANY, ["--arch", "V100", "--require", "copies"], "no code that runs"),
        (MANY, ["--require", "other"], "no kernel matches"),
        (cubin(140, {"k": [LDGSTS]}), ["--require", "k"], "unknown"),
        (LIBRARY[:-300], ["--require", "copies"], "partial"),
        (cubin(80, {"copy": [LDGSTS], "copy_tail": [NOP]}), ["--require", "copy"], ""),
    ],
    ids=range(7),
)
def test_require(cli, data, flags, message):
    Path("file").write_bytes(data)
    done = cli("scan", "file", *flags)
    assert (done.returncode, message in done.stderr) == (int(bool(message)), True)


def test_no_device_code_and_no_binary_say_so(cli):
    Path("host").write_bytes(elf({".text": b"code"}))
    Path("source.cu").write_text("__global__ void k() {}")
    assert "no device code" in cli("scan", "host").stdout
    assert "neither a binary nor a trace" in cli("scan", "source.cu").stderr
    assert "does not exist" in cli("scan", "absent").stderr


def test_a_huge_claim_is_refused_and_the_rest_is_marked_partial(cli):
    bomb = fatbin(CUBIN, codec="zstd", claimed_size=1 << 40)
    with pytest.raises(gpuwhy.GpuwhyError, match="claims to unpack to 1,099"):
        scanned(bomb)
    assert answers(scanned(bomb + fatbin(CUBIN))) == ANSWERS
    assert cli("scan", "file").stdout.startswith("Partial result: 1 of 2 kernels")


@pytest.mark.parametrize("name", [*CONTAINERS, "ptx"])
def test_any_damage_gives_an_error_or_a_result_and_a_cut_is_never_silent(name):
    data, rng = CONTAINERS.get(name) or ptx(80), random.Random(name)
    whole = answers(scanned(data))
    for attempt in range(150 * int(os.environ.get("GPUWHY_FUZZ_FACTOR", 1))):
        place, is_cut = rng.randrange(1, len(data)), attempt % 3 == 0
        junk = rng.choice([rng.randbytes(1), rng.randbytes(8), b"\xff" * 8, bytes(8)])
        try:
            scan = scanned(data[:place] if is_cut else data[:place] + junk + data[place + len(junk) :])
        except gpuwhy.GpuwhyError as error:
            assert "\n" not in str(error)
            continue
        # A file that is cut between two of its parts is a whole, shorter one.
        assert not is_cut or scan.partial or answers(scan) in (whole, {})


def test_a_trace_and_its_binary_are_joined_and_memcpy_async_stands_apart(cli):
    written = Written()
    written.kernel("copies()", 0, (10, 110))
    written.kernel("nvjet_hsh_128x256", 5, (111, 161))
    written.copy("cudaMemcpyAsync", (20, 25), (162, 182), Direction.UPLOAD)
    Path("file").write_bytes(CUBIN)
    scan = gpuwhy.scan(written.trace(), "file")
    assert [(k.async_copy, k.reason, k.gpu_ns) for k in scan.kernels] == [
        (("cp.async", "tma"), None, 100_000),
        (None, "nvidia_library", 50_000),
    ]
    written.trace().save("trace")
    text = " ".join(cli("scan", "trace").stdout.split())
    assert "run --kernels" in text and "1 cudaMemcpyAsync call, copying for 20.0 µs" in text

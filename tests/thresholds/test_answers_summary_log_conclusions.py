import pytest
from written import ns

import gpuwhy
from gpuwhy.trace.assemble import Draft
from gpuwhy.trace.model import Origin
from gpuwhy.trace.tables.totals import TotalKind, Totals
from gpuwhy.trace.tracers import NVPROF

CALL, KERNEL, COPY, MEMSET = TotalKind.CALL, TotalKind.KERNEL, TotalKind.COPY, TotalKind.MEMSET


def report_on(*rows):
    """Report on a log whose rows each have a kind, a name, a count and a total in microseconds."""
    draft = Draft()
    for kind, name, count, total in rows:
        draft.add(Totals.of(run=[1], kind=kind, name=draft.strings.index(name), count=count, total=ns(total)))
    return gpuwhy.report(draft.finish(Origin(NVPROF, is_log=True)))


def verdict(*rows):
    (call,) = report_on(*rows).api_calls
    return call.verdict


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (9_100, "is nearly all waiting: the kernel compute took 9.10 ms."),
        (8_900, "is about 8.90 ms of waiting for the GPU and 1.10 ms of the calls' own cost."),
    ],
)
def test_a_sync_is_nearly_all_waiting_if_little_else_remains(kernel, expected):
    assert verdict((CALL, "cudaDeviceSynchronize", 1, 10_000), (KERNEL, "compute", 1, kernel)).endswith(expected)


@pytest.mark.parametrize(
    ("copy", "expected"),
    [
        (9_100, "is nearly all its own copies, which the GPU's table counts too."),
        (8_900, "is about 8.90 ms of its own copies and 1.10 ms of the calls' own cost."),
    ],
)
def test_a_copy_is_nearly_all_transfer_if_little_else_remains(copy, expected):
    assert verdict((CALL, "cudaMemcpy", 1, 10_000), (COPY, "memcpy HtoD", 1, copy)).endswith(expected)


@pytest.mark.parametrize(
    ("kernel", "expected"), [(9_100, "the kernel compute took 9.10 ms."), (8_900, "the GPU's work took 10.9 ms.")]
)
def test_a_wait_is_put_down_to_the_kernels_if_they_fill_it(kernel, expected):
    work = [(KERNEL, "compute", 1, kernel), (MEMSET, "memset", 1, 2_000)]
    assert verdict((CALL, "cudaDeviceSynchronize", 1, 10_000), *work).endswith(expected)


@pytest.mark.parametrize(("kernel", "is_split"), [(2_400, False), (2_600, True)])
def test_a_function_that_is_mostly_its_own_cost_gets_no_verdict(kernel, is_split):
    said = verdict((CALL, "cudaDeviceSynchronize", 1, 10_000), (KERNEL, "compute", 1, kernel))
    assert ("of waiting for the GPU" in said) == is_split


@pytest.mark.parametrize(("copy", "is_named"), [(400, False), (600, True)])
def test_a_split_leaves_out_a_small_part(copy, is_named):
    said = verdict((CALL, "cudaMemcpy", 1, 10_000), (KERNEL, "compute", 1, 5_000), (COPY, "memcpy HtoD", 1, copy))
    assert "5.00 ms of waiting for the GPU" in said
    assert ("of its own copies" in said) == is_named


@pytest.mark.parametrize(("other_calls", "is_concluded"), [(24_000, False), (16_000, True)])
def test_the_verdict_on_a_minor_function_is_no_conclusion(other_calls, is_concluded):
    report = report_on(
        (CALL, "cudaEventCreate", 5_000, other_calls),
        (CALL, "cudaDeviceSynchronize", 1, 1_000),
        (KERNEL, "compute", 1, 1_000),
    )
    _, sync = report.api_calls
    assert "nearly all waiting" in sync.verdict
    assert (sync.verdict in report.conclusions) == is_concluded


@pytest.mark.parametrize(("launches", "suggests_a_graph"), [(90, False), (110, True)])
def test_a_graph_is_suggested_only_for_many_launches(launches, suggests_a_graph):
    report = report_on((CALL, "cudaLaunchKernel", launches, 5 * launches), (KERNEL, "tiny", launches, 2 * launches))
    assert any("a CUDA graph" in conclusion for conclusion in report.conclusions) == suggests_a_graph

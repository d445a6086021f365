"""Why a copy did not run beside a kernel."""

import numpy as np

from gpuwhy.answers.common import first_case
from gpuwhy.causes.edges import Edge
from gpuwhy.causes.graph import Graph
from gpuwhy.columns.arrays import first_at_or_after, is_among, last_at_or_before, take
from gpuwhy.columns.types import NULL, Ids, Mask, Rows
from gpuwhy.trace.tables.activities import ActivityKind, Memory

EXPOSURE_REASONS = (
    "pageable",
    "default_stream",
    "same_stream",
    "sync",
    "event",
    "copy_bound",
    "issue_order",
    "no_kernel",
)


def exposure_reasons(graph: Graph, kernels: Rows, copies: Rows) -> Ids:
    """Return for each copy an index into EXPOSURE_REASONS.

    A copy could have run beside the kernel before it on its device, or beside the one after. The reason is what kept
    it apart from those two.
    """
    program = graph.program
    work = program.activities
    search = (work.device[kernels], work.start[kernels], work.device[copies], work.start[copies])
    before = take(kernels, last_at_or_before(*search))
    after = take(kernels, first_at_or_after(*search))
    is_first = before == NULL
    is_last = after == NULL

    copy_origin, copy_via, _ = graph.through_markers(graph.nodes.activity_start(copies))
    _, next_via, _ = graph.through_markers(graph.nodes.activity_start(np.where(is_last, copies, after)))
    follows_a_copy = take(work.kind, graph.nodes.activity_of(copy_origin)) == ActivityKind.COPY
    blocks_the_host = take(graph.blocks_on_copy, program.launcher[copies], False)

    synced_before = _host_waited_between(graph, copies, before)
    synced_after = _host_waited_between(graph, copies, after)
    shares_stream_before = take(program.stream, before) == program.stream[copies]
    shares_stream_after = take(program.stream, after) == program.stream[copies]
    no_kernel_is_coming = is_last | synced_after
    cases = {
        "pageable": program.host_memory[copies] == Memory.PAGEABLE,
        "no_kernel": is_first & is_last,
        "default_stream": (copy_via == Edge.DEFAULT_STREAM) | (next_via == Edge.DEFAULT_STREAM),
        "same_stream": (shares_stream_before & ~synced_before) | (shares_stream_after & ~synced_after),
        "event": (copy_via == Edge.EVENT) | (next_via == Edge.EVENT),
        "copy_bound": follows_a_copy & no_kernel_is_coming,
        "sync": (synced_before & no_kernel_is_coming) | (is_first & synced_after) | blocks_the_host,
    }
    return first_case(EXPOSURE_REASONS, cases, otherwise="issue_order")


def _host_waited_between(graph: Graph, copies: Rows, kernels: Rows) -> Mask:
    """Tell for each copy and kernel whether a call waited for the GPU between their launches. A kernel may be NULL."""
    waited = is_among(graph.timeline.via[graph.nodes.call_ends], (Edge.WAIT, Edge.TRANSFER))
    waits_before = np.concatenate([[0], np.cumsum(waited)])
    copy_call = graph.program.launcher[copies]
    kernel_call = take(graph.program.launcher, kernels)
    mask: Mask = (copy_call != NULL) & (kernel_call != NULL) & (waits_before[copy_call] != waits_before[kernel_call])
    return mask

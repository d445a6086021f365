"""The public functions and types. `gpuwhy.__all__` lists them, and an import `as` its own name is one of them."""

import copy
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, overload
from weakref import WeakKeyDictionary

from gpuwhy.analysis import Analysis
from gpuwhy.answers.bottleneck import Limit as Limit
from gpuwhy.answers.common import CallSite as CallSite, Damage as Damage, NamedTime as NamedTime
from gpuwhy.answers.diff.categories import CategoryChange as CategoryChange
from gpuwhy.answers.diff.diff import ChangeCause as ChangeCause, Diff as Diff, diff as _diff
from gpuwhy.answers.diff.findings import FindingChange as FindingChange
from gpuwhy.answers.diff.kernels import KernelChange as KernelChange
from gpuwhy.answers.explain.activity import ActivityExplanation as ActivityExplanation, Hold as Hold
from gpuwhy.answers.explain.call import CallExplanation as CallExplanation
from gpuwhy.answers.explain.explain import explain as _explain
from gpuwhy.answers.explain.launch_speed import LaunchGroup as LaunchGroup, SlowLaunch as SlowLaunch
from gpuwhy.answers.host.summary import HostFunction as HostFunction, HostSummary as HostSummary
from gpuwhy.answers.host.tree import HostExplanation as HostExplanation, HostNode as HostNode
from gpuwhy.answers.kernels.groups import KernelGroup as KernelGroup
from gpuwhy.answers.kernels.hot_lines import HotLine as HotLine, SampledKernel as SampledKernel
from gpuwhy.answers.kernels.listing import KernelListing as KernelListing, list_kernels as _list_kernels
from gpuwhy.answers.kernels.measurements import Measurements as Measurements
from gpuwhy.answers.kernels.uses import KernelUse as KernelUse
from gpuwhy.answers.kernels.utilization import Utilization as Utilization
from gpuwhy.answers.managed_memory import (
    LoggedFinding as LoggedFinding,
    ManagedMemory as ManagedMemory,
    Migrated as Migrated,
)
from gpuwhy.answers.overlap.overlap import (
    DirectionTotal as DirectionTotal,
    Exposure as Exposure,
    Overlap as Overlap,
    overlap as _overlap,
)
from gpuwhy.answers.overlap.pipeline import PipelineLayout as PipelineLayout, PipelineSweep as PipelineSweep
from gpuwhy.answers.ranks.job import (
    JobFinding as JobFinding,
    JobReport as JobReport,
    RankReport as RankReport,
    report_job as report_job,
)
from gpuwhy.answers.ranks.membership import LeftOutFile as LeftOutFile
from gpuwhy.answers.ranks.stragglers import Straggler as Straggler
from gpuwhy.answers.report.communication import Communication as Communication
from gpuwhy.answers.report.headroom import Headroom as Headroom
from gpuwhy.answers.report.report import (
    KernelGain as KernelGain,
    Report as Report,
    ScopeSummary as ScopeSummary,
    report as _report,
)
from gpuwhy.answers.report.slow_causes import SlowCause as SlowCause
from gpuwhy.answers.report.steps import (
    LoopSummary as LoopSummary,
    OutsideSteps as OutsideSteps,
    ProcessStepTotal as ProcessStepTotal,
    SlowStep as SlowStep,
    SlowSteps as SlowSteps,
    SteadyState as SteadyState,
    StepKindTotal as StepKindTotal,
    StepSpread as StepSpread,
)
from gpuwhy.answers.report.survey import (
    Survey as Survey,
    SurveyedTotal as SurveyedTotal,
    SurveyedWindow as SurveyedWindow,
)
from gpuwhy.answers.report.totals import ActivityTotal as ActivityTotal, CallTotal as CallTotal, Counts as Counts
from gpuwhy.answers.report.unfinished import UnfinishedWork as UnfinishedWork
from gpuwhy.answers.result import Withheld as Withheld, of_window
from gpuwhy.answers.robust_statistics import Estimate as Estimate
from gpuwhy.answers.scan.async_copy import ScannedKernel as ScannedKernel
from gpuwhy.answers.scan.scan import AsyncCopyCalls as AsyncCopyCalls, Scan as Scan, scan as scan
from gpuwhy.answers.summary_log.averages import LoggedOperator as LoggedOperator, LoggedTable as LoggedTable
from gpuwhy.answers.summary_log.explanation import SummaryExplanation as SummaryExplanation
from gpuwhy.answers.summary_log.report import (
    LoggedCall as LoggedCall,
    LoggedCounts as LoggedCounts,
    LogScope as LogScope,
    SummaryReport as SummaryReport,
)
from gpuwhy.answers.timeline.view import timeline_view
from gpuwhy.answers.whatif import (
    InstanceTime as InstanceTime,
    SteadyPrediction as SteadyPrediction,
    WhatIf as WhatIf,
    whatif as _whatif,
)
from gpuwhy.experiments.bench.function import bench as bench
from gpuwhy.experiments.bench.results import (
    Benchmark as Benchmark,
    Caution as Caution,
    KernelTiming as KernelTiming,
    Ratio as Ratio,
    Timing as Timing,
)
from gpuwhy.experiments.changes.change import Edit as Edit
from gpuwhy.experiments.results_check import ResultsCheck as ResultsCheck
from gpuwhy.experiments.trial.results import (
    BestCombination as BestCombination,
    Measurement as Measurement,
    OneOffCost as OneOffCost,
    StepTime as StepTime,
    Trial as Trial,
    TriedChange as TriedChange,
)
from gpuwhy.findings.context import DEFAULT_STREAMS
from gpuwhy.findings.finding import Finding as Finding, Place as Place
from gpuwhy.kernels.inside.use import HardwareUse as HardwareUse
from gpuwhy.output.display import html_of, show_results_as_text
from gpuwhy.output.html.document import in_a_frame, timeline_document
from gpuwhy.readers.loading import load as load
from gpuwhy.recording.in_process import Recording as Recording, record as record
from gpuwhy.support.errors import GpuwhyError as GpuwhyError
from gpuwhy.trace.home_folders import without_home_folders
from gpuwhy.trace.model import Trace as Trace
from gpuwhy.trace.window import Window as Window

_NOTEBOOK_EVENTS = 200_000  # A notebook keeps its outputs, so a larger trace shows only its report.


def _require_trace(given: object) -> None:
    if isinstance(given, str | os.PathLike):
        path = os.fspath(given)
        raise GpuwhyError(f"This takes a trace, and was given the name of a file. Pass gpuwhy.load({path!r}).")
    if not isinstance(given, Trace):
        kind = type(given).__name__
        raise GpuwhyError(f"This takes a trace, and was given a value of type {kind}. Pass what gpuwhy.load returns.")


class _Analyses(threading.local):
    """Questions about one trace share its analysis for as long as the trace lives. Each thread has its own."""

    def __init__(self) -> None:
        self._by_trace: WeakKeyDictionary[Trace, Analysis] = WeakKeyDictionary()

    def of(self, trace: Trace) -> Analysis:
        _require_trace(trace)
        if trace not in self._by_trace:
            # The copy shares all its data. An analysis that held the key itself would keep the entry alive for ever.
            self._by_trace[trace] = Analysis(copy.copy(trace))
        return self._by_trace[trace]


_analyses = _Analyses()


def report(trace: Trace, *, range: str | None = None) -> Report | Any:
    """Give the verdict, the critical path and the findings, for the whole trace or the instances of a range.

    A log of totals gives a `SummaryReport` instead. The `Any` stands for that, as it does in typeshed for a case that
    most callers never meet, so that only those who open logs have to test for it.
    """
    return _report(_analyses.of(trace), range)


# A name that is only known to be a string keeps the released type, so that programs which narrow that still check.
@overload
def explain(  # type: ignore[overload-overlap]
    trace: Trace, name: Literal["host"], *, range: str | None = None
) -> HostExplanation | Any: ...
@overload
def explain(
    trace: Trace, name: str, *, range: str | None = None
) -> CallExplanation | ActivityExplanation | SummaryExplanation: ...
def explain(
    trace: Trace, name: str, *, range: str | None = None
) -> CallExplanation | ActivityExplanation | SummaryExplanation | HostExplanation:
    """Say why something took as long as it did. The result's `subject` tells its type.

    `name` is an API function, a kernel or part of its name, an operator or a module, a kind of copy, or @ and a
    correlation id. The name "host" gives a `HostExplanation` of the code that the GPU waited for. The `Any` beside it
    stands for a kernel of that name.
    """
    return of_window(_explain(_analyses.of(trace), name, range), trace)


# `gpuwhy.kernels` is a package, whose import would replace a function of that name.
def list_kernels(trace: Trace, *, by: str | None = None, range: str | None = None) -> KernelListing:
    """Say what bounds the kernels, and how close they are to the GPU's limit.

    `by` is "operator", "module" or "kernel". The default is the first if the trace has shapes, and else the last.
    """
    return of_window(_list_kernels(_analyses.of(trace), by, range), trace)


def whatif(
    trace: Trace,
    *,
    fix: str | Iterable[str] = (),
    faster: Mapping[str, float] | None = None,
    range: str | None = None,
    link_gbps: float | None = None,
    streams: int = DEFAULT_STREAMS,
) -> WhatIf:
    """Predict the time after some changes.

    `fix` names kinds of finding. `faster` maps kernels or ranges to factors, of which 2 halves the time.
    """
    kinds = {fix} if isinstance(fix, str) else set(fix)
    analysis = _analyses.of(trace)
    result = _whatif(analysis, fix=kinds, faster=faster or {}, range_name=range, link_gbps=link_gbps, streams=streams)
    return of_window(result, trace)


def overlap(trace: Trace, *, range: str | None = None) -> Overlap:
    """Say how much copying hides behind kernels, why the rest does not, and which pipeline would do best."""
    return of_window(_overlap(_analyses.of(trace), range), trace)


def diff(before: Trace, after: Trace, *, range: str | None = None) -> Diff:
    """Compare two traces of any formats. Where one is a log of totals, only kernel time is compared."""
    first, second = _analyses.of(before), _analyses.of(after)
    before.require_all_records()
    after.require_all_records()
    result = _diff(first, second, range)
    return of_window(of_window(result, before), after)


def try_changes(
    command: Sequence[str],
    *,
    may_run_many_times: bool,
    fix: str | Iterable[str] = (),
    against: Sequence[str] | None = None,
    budget_seconds: float = 600,
    progress: Callable[[str], None] = lambda line: None,
) -> Trial:
    """Make each promising change in a running program, measure it, and find the best combination.

    The program runs many times and is ended early, so its side effects repeat; `may_run_many_times` agrees to that.
    `fix` names changes or kinds of finding, and `against` is a command to measure in their place.
    """
    # A report does not have to wait for the runner and the changes.
    from gpuwhy.experiments.trial.trying import real_means, run_trial

    if may_run_many_times is not True:
        raise GpuwhyError("This runs the program many times, and ends it early. Pass may_run_many_times=True to agree.")
    if isinstance(command, str) or isinstance(against, str):
        raise GpuwhyError('A command is a list of words, as in ["python", "train.py"].')
    words = None if against is None else [str(word) for word in against]
    named = [fix] if isinstance(fix, str) else list(fix)
    return run_trial([str(word) for word in command], named, words, budget_seconds, real_means(progress))


def _in_a_notebook(trace: Trace) -> str:
    events = len(trace.calls) + len(trace.activities) + len(trace.ranges)
    if trace.is_summary or trace.large_file or events > _NOTEBOOK_EVENTS:
        return html_of(report(trace))
    return in_a_frame(timeline_document(timeline_view(_analyses.of(without_home_folders(trace)), None)))


# Results and traces know nothing of how they are presented, so they learn to show themselves here.
show_results_as_text()
Trace._repr_html_ = _in_a_notebook  # type: ignore[attr-defined]

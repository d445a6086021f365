"""One report for all the ranks of a job."""

import os
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from gpuwhy.answers.bottleneck import Limit
from gpuwhy.answers.common import Damage, NamedTime, describe_damage
from gpuwhy.answers.ranks import workers
from gpuwhy.answers.ranks.digest import RankDigest
from gpuwhy.answers.ranks.inputs import files_of
from gpuwhy.answers.ranks.matching import Matched, match
from gpuwhy.answers.report.report import ScopeSummary
from gpuwhy.answers.report.totals import Counts
from gpuwhy.answers.result import Result
from gpuwhy.causes.categories import Category
from gpuwhy.findings.finding import WORTH_FIXING, Finding
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.support.progress import stage

# A straggler causes nearly all waiting, or a good part of it and is last more often than chance would have it.
_NEARLY_ALL, _GOOD_PART, _DEVIATIONS = 0.9, 0.2, 3.5


@dataclass(frozen=True)
class RankReport:
    """Up to `limit`, times cover its `instances` steps or passes; from `wall_ns` on, all of its scope."""

    rank: int
    file: str
    instances: int
    instances_ns: int
    gpu_busy_ns: int
    communication_ns: int
    exposed_ns: int
    limit: Limit
    wall_ns: int
    collectives: int
    matched: int
    transfer_ns: int
    waiting_ns: int
    came_last: int
    held_up_ns: int


@dataclass(frozen=True)
class Straggler:
    """On its way to the collectives that it was last at, it spent `cause_ns` more in `cause` than the others did."""

    rank: int
    held_up_ns: int
    cause: str | None
    cause_ns: int
    where: str | None


@dataclass(frozen=True)
class JobFinding(Finding):
    """The figures are those of `rank`, the middle one of the `ranks` that have it."""

    rank: int
    ranks: tuple[int, ...]


@dataclass(frozen=True)
class LeftOutFile:
    file: str
    reason: str


@dataclass(frozen=True)
class JobReport(Result):
    """`gpu_busy_ns`, `counts` and `quality` are sums. `scope`, `wall_ns` and the path are those of the longest rank."""

    world_size: int | None
    ranks_are_stated: bool
    ranks: tuple[RankReport, ...]
    left_out: tuple[LeftOutFile, ...]
    matched_by_sequence: int
    matched_by_order: int
    stragglers: tuple[Straggler, ...]
    findings: tuple[JobFinding, ...]
    scope: ScopeSummary
    wall_ns: int
    gpu_busy_ns: int
    counts: Counts
    critical_path: dict[str, int]
    critical_kernels: tuple[NamedTime, ...]
    quality: tuple[Damage, ...]


def report_job(*traces: str | os.PathLike[str], range: str | None = None, scheduler: str | None = None) -> JobReport:
    """Treats files, the files of a folder, or the processes of one file as ranks. `scheduler` is a Dask address."""
    files = files_of(traces)
    arriving = workers.on_cluster(files, range, scheduler) if scheduler else workers.locally(files, range)
    outcomes: dict[str, workers.Outcome] = {}
    while True:
        with stage(f"Analyzing rank {min(len(outcomes) + 1, len(files))} of {len(files)}"):
            if not (arrived := next(arriving, None)):
                return _merged([(file, outcomes[file]) for file in files])
        outcomes[arrived[0]] = arrived[1]


def _merged(outcomes: Sequence[tuple[str, workers.Outcome]]) -> JobReport:
    left_out = [LeftOutFile(file, outcome) for file, outcome in outcomes if isinstance(outcome, str)]
    found = [summary for _, outcome in outcomes if not isinstance(outcome, str) for summary in outcome]
    if not found:
        raise GpuwhyError(left_out[0].reason + " No other file could be used either." * (len(left_out) > 1))
    are_stated = all(summary.rank is not None for summary in found)
    by_rank: dict[int, RankDigest] = {}
    for position, summary in enumerate(found):
        number = (summary.rank or 0) if are_stated else position
        if by_rank.setdefault(number, summary) is not summary:
            left_out.append(
                LeftOutFile(summary.file, f"{summary.file} has rank {number} too, after {by_rank[number].file}.")
            )
    numbers = sorted(by_rank)
    summaries = [by_rank[number] for number in numbers]
    matched = match([summary.collectives for summary in summaries])
    reports = [summary.report for summary in summaries]
    longest = max(reports, key=lambda report: report.wall_ns)
    damage: Counter[str] = Counter()
    for report in reports:
        damage.update({entry.kind: entry.count for entry in report.quality})
    stragglers = tuple(_straggler(numbers, summaries, matched, index) for index in _holding_up(summaries, matched))
    return JobReport(
        world_size=max((summary.world_size or 0 for summary in summaries), default=0) or None,
        ranks_are_stated=are_stated,
        ranks=tuple(_row(number, by_rank[number], matched, index) for index, number in enumerate(numbers)),
        left_out=tuple(left_out),
        matched_by_sequence=matched.by_sequence,
        matched_by_order=matched.by_order,
        stragglers=stragglers,
        findings=_findings({number: by_rank[number] for number in numbers}),
        scope=longest.scope,
        wall_ns=longest.wall_ns,
        gpu_busy_ns=sum(report.gpu_busy_ns for report in reports),
        counts=Counts(*map(sum, zip(*(vars(report.counts).values() for report in reports), strict=True))),
        critical_path=longest.critical_path,
        critical_kernels=longest.critical_kernels,
        quality=describe_damage(damage),
    )


def _row(number: int, summary: RankDigest, matched: Matched, index: int) -> RankReport:
    report, steady, talk = summary.report, summary.report.scope.steady_state, summary.report.communication
    return RankReport(
        rank=number,
        file=summary.file,
        instances=steady.steps if steady else report.scope.instances,
        instances_ns=(steady or report).wall_ns,
        gpu_busy_ns=(steady or report).gpu_busy_ns,
        communication_ns=talk.ns if talk else 0,
        exposed_ns=talk.exposed_ns if talk else 0,
        limit=report.limit,
        wall_ns=report.wall_ns,
        collectives=len(summary.collectives.start),
        matched=int(matched.count[index]),
        transfer_ns=int(matched.transfer[index]),
        waiting_ns=int(matched.waiting[index]),
        came_last=int(matched.came_last[index]),
        held_up_ns=int(matched.held_up[index]),
    )


def _holding_up(summaries: Sequence[RankDigest], matched: Matched) -> list[int]:
    """Some rank is always last. Where they take turns at it, none is to blame."""
    chance, share = 1 / max((matched.count > 0).sum(), 1), matched.held_up / max(matched.held_up.sum(), 1)
    is_often = matched.came_last > matched.count * chance + _DEVIATIONS * (matched.count * chance * (1 - chance)) ** 0.5
    matters = matched.held_up > [WORTH_FIXING * summary.report.wall_ns for summary in summaries]
    blamed = matters & ((share >= _NEARLY_ALL) | (share >= _GOOD_PART) & is_often)
    return [int(index) for index in (-share).argsort(kind="stable") if blamed[index]]


def _straggler(numbers: Sequence[int], summaries: Sequence[RankDigest], matched: Matched, index: int) -> Straggler:
    summary, held_up = summaries[index], int(matched.held_up[index])
    cause = Category(int(matched.excess[index].argmax()))
    excess, where = int(matched.excess[index, cause]), None
    if 4 * excess < held_up or cause == Category.UNEXPLAINED:
        return Straggler(numbers[index], held_up, None, 0, None)
    if cause == Category.HOST_CODE:
        where = summary.lead_up_host_place
    elif cause in (Category.KERNEL, Category.COPY, Category.MEMSET):
        others = [other.lead_up_work for other in summaries if other is not summary]
        more = {
            name: ns - statistics.median(o.get(name, 0) for o in others) for name, ns in summary.lead_up_work.items()
        }
        where = max(more, key=more.__getitem__, default=None)
    return Straggler(numbers[index], held_up, cause.name.lower(), excess, where)


def _findings(summaries: dict[int, RankDigest]) -> tuple[JobFinding, ...]:
    alike: dict[tuple[str, bool], list[tuple[int, Finding]]] = defaultdict(list)
    for number, summary in summaries.items():
        for finding in summary.report.findings:
            alike[finding.kind, finding.is_minor].append((number, finding))
    merged = []
    for found in alike.values():
        rank, middle = sorted(found, key=lambda entry: entry[1].saving_ns / entry[1].instances)[(len(found) - 1) // 2]
        merged.append(JobFinding(**vars(middle), rank=rank, ranks=tuple(number for number, _ in found)))
    return tuple(sorted(merged, key=lambda finding: (finding.is_minor, -finding.saving_ns / finding.instances)))

"""One report for all the ranks of a job."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass

from gpuwhy.answers.bottleneck import Limit
from gpuwhy.answers.common import Damage, NamedTime, describe_damage
from gpuwhy.answers.ranks import workers
from gpuwhy.answers.ranks.digest import RankDigest
from gpuwhy.answers.ranks.inputs import files_of
from gpuwhy.answers.ranks.matching import Matched, match
from gpuwhy.answers.ranks.stragglers import Straggler, stragglers_among
from gpuwhy.answers.report.report import Report, ScopeSummary
from gpuwhy.answers.report.totals import Counts
from gpuwhy.answers.result import Result
from gpuwhy.findings.finding import Finding
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.support.progress import stage


@dataclass(frozen=True)
class RankReport:
    """These are the figures of one rank in a job.

    `instances_ns`, `gpu_busy_ns`, `communication_ns`, `exposed_ns` and `limit` cover its `instances` steps or passes.
    `wall_ns` and `collectives` cover its whole scope, warm-up included. `matched` counts those of its collectives that
    were found on other ranks too, and `transfer_ns`, `waiting_ns`, `came_last` and `held_up_ns` are totals over them.
    `held_up_ns` is how long each other rank waited for this one, on average.
    """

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
class JobFinding(Finding):
    """This is a finding that all of `ranks` have. Its figures are those of `rank`, whose saving is the middle one."""

    rank: int
    ranks: tuple[int, ...]


@dataclass(frozen=True)
class LeftOutFile:
    """This is a file that a job's report does not use, because it cannot be analysed or it repeats a rank."""

    file: str
    reason: str


@dataclass(frozen=True)
class JobReport(Result):
    """A job's report says which ranks hold up the others, and what to fix on all of them.

    `gpu_busy_ns`, `counts` and `quality` are sums over the ranks. `scope`, `wall_ns`, `critical_path` and
    `critical_kernels` are those of the rank that took longest. Unless `ranks_are_stated`, the ranks are numbered in the
    order of their files.
    """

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
    """Report on files, the files of a folder, or the processes of one file as the ranks of one job.

    `scheduler` is the address of a Dask cluster that is to read the files.
    """
    files = files_of(traces)
    arriving = workers.on_cluster(files, range, scheduler) if scheduler else workers.locally(files, range)
    outcomes = _collected(arriving, len(files))
    digests: list[RankDigest] = []
    left_out: list[LeftOutFile] = []
    for file in files:
        outcome = outcomes[file]
        if isinstance(outcome, str):
            left_out.append(LeftOutFile(file, outcome))
        else:
            digests += outcome
    if not digests:
        about_others = " No other file could be used either." if len(left_out) > 1 else ""
        raise GpuwhyError(left_out[0].reason + about_others)
    return _job_report(digests, left_out)


def _collected(arriving: Iterator[tuple[str, workers.Outcome]], file_count: int) -> dict[str, workers.Outcome]:
    """Wait for the outcome of every file, and show the progress."""
    outcomes: dict[str, workers.Outcome] = {}
    while True:
        with stage(f"Analyzing rank {min(len(outcomes) + 1, file_count)} of {file_count}"):
            arrived = next(arriving, None)
        if arrived is None:
            return outcomes
        file, outcome = arrived
        outcomes[file] = outcome


def _job_report(digests: list[RankDigest], unusable: list[LeftOutFile]) -> JobReport:
    ranks_are_stated = all(digest.rank is not None for digest in digests)
    by_rank, repeated = _by_stated_rank(digests) if ranks_are_stated else (dict(enumerate(digests)), [])
    matched = match([digest.collectives for digest in by_rank.values()])
    rank_reports = [_rank_report(rank, by_rank[rank], matched, position) for position, rank in enumerate(by_rank)]
    reports = [digest.report for digest in by_rank.values()]
    longest = max(reports, key=lambda report: report.wall_ns)
    return JobReport(
        world_size=max(digest.world_size or 0 for digest in by_rank.values()) or None,
        ranks_are_stated=ranks_are_stated,
        ranks=tuple(rank_reports),
        left_out=(*unusable, *repeated),
        matched_by_sequence=matched.by_sequence,
        matched_by_order=matched.by_order,
        stragglers=stragglers_among(by_rank, matched),
        findings=_merged_findings(by_rank),
        scope=longest.scope,
        wall_ns=longest.wall_ns,
        gpu_busy_ns=sum(report.gpu_busy_ns for report in reports),
        counts=_total_counts(reports),
        critical_path=longest.critical_path,
        critical_kernels=longest.critical_kernels,
        quality=_total_damage(reports),
    )


def _by_stated_rank(digests: list[RankDigest]) -> tuple[dict[int, RankDigest], list[LeftOutFile]]:
    """Return the first digest of each rank, in the order of the ranks, and the files that repeat a rank."""
    by_rank: dict[int, RankDigest] = {}
    repeated = []
    for digest in digests:
        assert digest.rank is not None
        if digest.rank in by_rank:
            reason = f"{digest.file} has rank {digest.rank} too, after {by_rank[digest.rank].file}."
            repeated.append(LeftOutFile(digest.file, reason))
        else:
            by_rank[digest.rank] = digest
    return {rank: by_rank[rank] for rank in sorted(by_rank)}, repeated


def _rank_report(rank: int, digest: RankDigest, matched: Matched, position: int) -> RankReport:
    report = digest.report
    steady_state = report.scope.steady_state
    focus = steady_state or report
    return RankReport(
        rank=rank,
        file=digest.file,
        instances=steady_state.steps if steady_state else report.scope.instances,
        instances_ns=focus.wall_ns,
        gpu_busy_ns=focus.gpu_busy_ns,
        communication_ns=report.communication.ns if report.communication else 0,
        exposed_ns=report.communication.exposed_ns if report.communication else 0,
        limit=report.limit,
        wall_ns=report.wall_ns,
        collectives=len(digest.collectives.start),
        matched=int(matched.count[position]),
        transfer_ns=int(matched.transfer[position]),
        waiting_ns=int(matched.waiting[position]),
        came_last=int(matched.came_last[position]),
        held_up_ns=int(matched.held_up[position]),
    )


def _total_counts(reports: Sequence[Report]) -> Counts:
    by_field = zip(*(astuple(report.counts) for report in reports), strict=True)
    return Counts(*map(sum, by_field))


def _total_damage(reports: Sequence[Report]) -> tuple[Damage, ...]:
    counts: Counter[str] = Counter()
    for report in reports:
        counts.update({damage.kind: damage.count for damage in report.quality})
    return describe_damage(counts)


def _merged_findings(by_rank: dict[int, RankDigest]) -> tuple[JobFinding, ...]:
    """Merge the ranks' findings by kind, the largest saving first. Minor ones are merged apart, and come last."""
    alike: dict[tuple[str, bool], dict[int, Finding]] = defaultdict(dict)
    for rank, digest in by_rank.items():
        for finding in digest.report.findings:
            alike[finding.kind, finding.is_minor][rank] = finding
    merged = map(_middle_finding, alike.values())
    return tuple(sorted(merged, key=lambda finding: (finding.is_minor, -_mean_saving(finding))))


def _middle_finding(by_rank: dict[int, Finding]) -> JobFinding:
    by_saving = sorted(by_rank, key=lambda rank: _mean_saving(by_rank[rank]))
    middle = by_saving[(len(by_saving) - 1) // 2]
    return JobFinding(**vars(by_rank[middle]), rank=middle, ranks=tuple(by_rank))


def _mean_saving(finding: Finding) -> float:
    return finding.saving_ns / finding.instances

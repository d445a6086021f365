"""The report of a job: who holds the others up, a row for each rank, and the findings of all."""

import itertools
import statistics
from collections.abc import Sequence

from gpuwhy.answers.ranks.job import JobReport, RankReport, Straggler
from gpuwhy.output.terminal.path_text import CATEGORY_NAMES
from gpuwhy.output.terminal.quality_text import show_quality
from gpuwhy.output.terminal.report_text import FINDINGS_SHOWN, saving_phrase, show_details
from gpuwhy.output.terminal.screen import Screen, command
from gpuwhy.platforms.names import short_name
from gpuwhy.support.units import counted, duration, percent

_ROWS_SHOWN = 8
_SPANS_SHOWN = 4


def show_job(screen: Screen, job: JobReport, everything: bool = False) -> None:
    unit = " a step" if job.scope.steady_state else " a pass" if job.scope.instances > 1 else ""
    seen = counted(len(job.ranks), "rank")
    if (job.world_size or 0) > len(job.ranks):
        seen = f"{len(job.ranks):,} of {job.world_size:,} ranks"
    times = sorted(rank.instances_ns / rank.instances for rank in job.ranks)
    spread = " to ".join(dict.fromkeys([duration(times[0]), duration(times[-1])]))
    screen.paragraph(f"{seen}: {spread}{unit}", style="bold")
    if not job.ranks_are_stated:
        screen.paragraph("The traces do not say their ranks, so they are numbered in order.", style="dim")
    for straggler in job.stragglers:
        screen.paragraph(_blame(job, straggler), style="yellow")
    screen.paragraph(" ".join(_communication(job)))
    _table(screen, job, unit, everything)
    _findings(screen, job, unit, everything)
    if job.left_out:
        screen.heading(f"Left out: {counted(len(job.left_out), 'file')}")
        for entry in job.left_out[: None if everything else FINDINGS_SHOWN]:
            screen.paragraph(entry.reason, "  ")
    show_quality(screen, job.quality)
    worst = job.stragglers[0].rank if job.stragglers else job.findings[0].rank if job.findings else job.ranks[0].rank
    file = next(rank.file for rank in job.ranks if rank.rank == worst)
    screen.next(command("report", file, job.scope.range), command("html", file, job.scope.range))


def _blame(job: JobReport, straggler: Straggler) -> str:
    rank = next(rank for rank in job.ranks if rank.rank == straggler.rank)
    text = (
        f"Rank {rank.rank} holds the others up by {duration(rank.held_up_ns)}, "
        f"{percent(rank.held_up_ns, rank.wall_ns)} of the run: "
        f"it comes last to {rank.came_last:,} of {counted(rank.matched, 'collective')}."
    )
    if not straggler.cause:
        return f"{text} Its trace does not show why."
    place = f" ({short_name(straggler.where)})" if straggler.where and straggler.cause != "host_code" else ""
    place = place or (f" ({straggler.where})" if straggler.where else "")
    more = duration(straggler.cause_ns)
    return f"{text} On its way there it spends {more} more than they do in {CATEGORY_NAMES[straggler.cause]}{place}."


def _communication(job: JobReport) -> list[str]:
    def total(name: str) -> int:
        return sum(getattr(rank, name) for rank in job.ranks)

    if not total("collectives"):
        return ["There are no NCCL collectives, so the traces do not show who waits for whom."]
    talk, exposed, waiting = total("communication_ns"), total("exposed_ns"), total("waiting_ns")
    sentences = [
        f"Communication takes {percent(talk, total('instances_ns'))} of the time; "
        f"{percent(talk - exposed, talk)} of it is hidden behind other kernels."
    ]
    if not total("matched"):
        return [
            *sentences,
            "No collective could be matched safely between ranks, so waiting cannot be told from transfer.",
        ]
    sentences.append(f"{percent(waiting, waiting + total('transfer_ns'))} of it is waiting for the slowest rank seen.")
    if total("matched") < total("collectives"):
        sentences.append(
            f"That covers the {percent(total('matched'), total('collectives'))} of collectives that match."
        )
    if (job.world_size or 0) > len(job.ranks):
        sentences.append("The rest includes any waiting for ranks with no trace.")
    return sentences + ["No one rank causes it."] * (not job.stragglers and waiting > 0)


def _table(screen: Screen, job: JobReport, unit: str, everything: bool) -> None:
    shown: Sequence[RankReport] = job.ranks
    if not everything and len(shown) > _ROWS_SHOWN:
        usual = statistics.median(rank.instances_ns / rank.instances for rank in shown)
        telling = sorted(shown, key=lambda rank: (-rank.held_up_ns, -abs(rank.instances_ns / rank.instances - usual)))
        shown = sorted(telling[:_ROWS_SHOWN], key=lambda rank: rank.rank)
    rows = [("rank", f"time{unit}", "GPU busy", "communication", "exposed", "waits", "holds up", "limit")]
    for rank in shown:
        shares = [percent(ns, rank.instances_ns) for ns in (rank.gpu_busy_ns, rank.communication_ns, rank.exposed_ns)]
        waits = [percent(ns, rank.wall_ns) if rank.matched else "-" for ns in (rank.waiting_ns, rank.held_up_ns)]
        time, limit = duration(rank.instances_ns / rank.instances), CATEGORY_NAMES[rank.limit.category]
        rows.append((str(rank.rank), time, shares[0], shares[1], shares[2], waits[0], waits[1], limit))
    screen.line()
    screen.table(rows, ">>>>>>><", has_header=True)
    if len(shown) < len(job.ranks):
        screen.line(f"  and {len(job.ranks) - len(shown):,} more; --all lists them", "dim")


def _findings(screen: Screen, job: JobReport, unit: str, everything: bool) -> None:
    major = [finding for finding in job.findings if not finding.is_minor]
    if major:
        screen.heading("What to fix")
    for number, finding in enumerate(major, start=1):
        screen.paragraph(f"{finding.title}  [{finding.kind}]", f"  {number}. ", "bold")
        screen.paragraph(f"On {_some_of(finding.ranks, job)}. {saving_phrase(finding, unit)}", "     ", "green")
        if everything or number <= FINDINGS_SHOWN:
            show_details(screen, finding, with_code=everything or number == 1)
    if major and any(rank.collectives for rank in job.ranks):
        screen.paragraph("A saving is one rank's. The job gains it only if the slowest rank does.", "  ")
    if everything and (minor := [finding for finding in job.findings if finding.is_minor]):
        screen.heading("Also seen")
        for finding in minor:
            screen.paragraph(f"{finding.title} on {_some_of(finding.ranks, job)}. {finding.evidence}", "  ")


def _some_of(ranks: Sequence[int], job: JobReport) -> str:
    """As in "ranks 0 to 3, 7"."""
    if len(ranks) == len(job.ranks) > 1:
        return "every rank"
    runs = [[rank for _, rank in run] for _, run in itertools.groupby(enumerate(ranks), lambda pair: pair[1] - pair[0])]
    if len(runs) > _SPANS_SHOWN:
        return counted(len(ranks), "rank")
    spans = (str(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
    return f"rank{'s' * (len(ranks) > 1)} {', '.join(spans)}"

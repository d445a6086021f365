"""The report: the verdict first, one screen long, and the next command last."""

import re
import shlex
from collections import Counter
from itertools import zip_longest

from gpuwhy.answers.report.report import Report
from gpuwhy.answers.summary_log import SummaryReport
from gpuwhy.findings.finding import Finding, pays_alone
from gpuwhy.output.terminal.path_text import limit_phrase, show_path
from gpuwhy.output.terminal.quality_text import show_quality
from gpuwhy.output.terminal.screen import Screen, aligned, command
from gpuwhy.output.terminal.summary_text import show_summary
from gpuwhy.platforms.names import bare_kernel, plain_function, short_name
from gpuwhy.support.units import counted, duration, percent

FINDINGS_SHOWN = 3
_ROWS_SHOWN = 4
_NOTABLE_TRACING = 0.05
_NOTHING = 0.005
_SAVES = {"replay": "Saves", "model": "Saves about", "bound": "Could save up to"}
_BLINDING = ("no-api-calls", "unexplained-delay")


def show_report(screen: Screen, report: Report | SummaryReport, file: str, everything: bool = False) -> None:
    if isinstance(report, SummaryReport):
        show_summary(screen, report, file, everything)
        return
    steady, (instances, unit) = report.scope.steady_state, instances_of(report)
    show_verdict(screen, report)
    if report.wall_ns:
        screen.heading(f"Where the time{' of' + unit if unit else ''} went (critical path)")
        show_path(screen, steady.critical_path if steady else report.critical_path, instances)
    if report.activities:
        _findings(screen, report, unit, everything)
        _kernels(screen, report, instances)
    if report.api_calls or report.activities:
        _tables(screen, report, everything)
    show_quality(screen, report.quality)
    if commands := _next_commands(report, file):
        screen.next(*commands)


def instances_of(report: Report) -> tuple[int, str]:
    """What the verdict divides by, and the words for that."""
    steady = report.scope.steady_state
    instances, unit = (steady.steps, " a step") if steady else (report.scope.instances, " a pass")
    return instances, unit if instances > 1 else ""


def show_verdict(screen: Screen, report: Report) -> None:
    instances, unit = instances_of(report)
    scope, steady = report.scope, report.scope.steady_state
    name = scope.range if scope.range is not None else report.program or "trace"
    wall, busy = (steady.wall_ns, steady.gpu_busy_ns) if steady else (report.wall_ns, report.gpu_busy_ns)
    if instances > 1:
        length = f"{instances:,} {'steps' if steady else 'passes'}, {duration(wall / instances)} each"
    else:
        length = duration(wall)
    if not report.activities:
        screen.paragraph(
            f"{name}: {length}, {counted(report.counts.api_calls, 'API call')}, no GPU work recorded", style="bold"
        )
        if report.recording_advice:
            screen.paragraph(report.recording_advice)
        return
    gpus = max(len(report.devices), 1)
    screen.paragraph(
        f"{name}: {length}, {'GPU' if gpus == 1 else 'GPUs'} busy {percent(busy, wall * gpus)}", style="bold"
    )
    facts = [
        ", ".join(f"{count} × {model}" if count > 1 else model for model, count in Counter(report.devices).items())
    ]
    if steady:
        facts.append(f"the steady state is {percent(wall, report.wall_ns)} of the trace's {duration(report.wall_ns)}")
    if wall - report.baseline_ns > _NOTABLE_TRACING * wall:
        source = "calibrated" if report.tracing_cost_source == "calibration" else "typical"
        cost, untraced = (duration(ns / instances) for ns in (wall - report.baseline_ns, report.baseline_ns))
        facts.append(f"tracing added about {cost}{unit} at its {source} cost, so untraced it takes about {untraced}")
    facts += [f"{setting}={value}" for setting, value in report.settings.items()]
    if scope.range is None and scope.ranges:
        facts.append(f"--range takes {', '.join(short_name(name, 24) for name in list(scope.ranges)[:3])}")
    screen.paragraph("; ".join(filter(None, facts)), style="dim")
    if talk := report.communication:
        share = percent(talk.ns, talk.gpu_busy_ns)
        opening = (
            f"The GPU's work is mostly communication: {share}"
            if 2 * talk.ns > busy
            else f"Communication is {share} of the GPU's work"
        )
        screen.paragraph(
            f"{opening}, {duration(talk.ns / gpus / instances)}{unit}, of which {percent(talk.exposed_ns, talk.ns)} "
            "has no other kernel running. That includes waiting for other ranks."
        )
    if any(damage.kind == "unexplained-delay" for damage in report.quality):
        screen.paragraph("The trace seems to lack some GPU work, so idle and host time are overstated.", style="yellow")
    for item in report.unfinished[:_ROWS_SHOWN]:
        verb = "returned" if item.subject == "call" else "finished"
        place = f" ({item.source})" if item.source else ""
        text = f"{short_name(item.name)}{place} had not {verb} after {duration(item.ns)}, when the recording ended."
        screen.paragraph(text, style="yellow")


def saving_phrase(finding: Finding, unit: str) -> str:
    saving, low, high, afterwards = (
        duration(ns / finding.instances)
        for ns in (finding.saving_ns, finding.low_ns, finding.high_ns, finding.saving_after_others_ns)
    )
    verb = _SAVES[finding.basis]
    share = percent(finding.saving_ns, finding.baseline_ns)
    if finding.basis == "bound":
        return f"{verb} {saving}{unit} ({share})."
    if not pays_alone(finding):
        return f"{verb} {afterwards}{unit} once the others are fixed, and little before."
    later = f"; {afterwards} once the others are fixed" * (finding.saving_after_others_ns > 2 * finding.saving_ns)
    return f"{verb} {saving}{unit} ({share}), {low} to {high}{later}."


def _is_blind(report: Report) -> bool:
    return report.limit.category == "unexplained" or any(damage.kind in _BLINDING for damage in report.quality)


def findings_heading(report: Report) -> str:
    if any(not finding.is_minor for finding in report.findings):
        return "What to fix"
    return "No fix can be told from this trace" if _is_blind(report) else "Nothing to fix"


def closing_notes(report: Report) -> list[str]:
    """What all the fixes save together, and what limits the run where they leave most of it."""
    (instances, unit), saving, notes = instances_of(report), report.saving_together_ns, []
    major = sum(not finding.is_minor for finding in report.findings)
    limit = limit_phrase(report.limit, (report.scope.steady_state or report).wall_ns)
    if major > 1:
        notes.append(
            f"All together save {duration(saving / instances)}{unit} ({percent(saving, report.baseline_ns)}), "
            f"leaving {duration((report.baseline_ns - saving) / instances)}."
        )
    if not major and not _is_blind(report):
        notes.append(f"The limit is {limit}.")
    elif major and report.limit.category in ("host_code", "api") and 4 * saving < report.limit.ns:
        notes.append(f"The limit remains {limit}.")
    return notes


def _findings(screen: Screen, report: Report, unit: str, everything: bool) -> None:
    screen.heading(findings_heading(report))
    for number, finding in enumerate((finding for finding in report.findings if not finding.is_minor), start=1):
        screen.paragraph(f"{finding.title}  [{finding.kind}]", f"  {number}. ", "bold")
        screen.paragraph(saving_phrase(finding, unit), "     ", "green")
        if everything or number <= FINDINGS_SHOWN:
            show_details(screen, finding, with_code=everything or number == 1)
    for note in closing_notes(report):
        screen.paragraph(note, "  ")
    if minor := [finding for finding in report.findings if finding.is_minor]:
        screen.heading("Also seen")
        for finding in minor:
            screen.paragraph(f"{finding.title}. {finding.evidence}", "  ")
            if everything:
                screen.paragraph(finding.advice, "    ")


def show_details(screen: Screen, finding: Finding, with_code: bool) -> None:
    screen.paragraph(f"{f'At {finding.where}. ' if finding.where else ''}{finding.evidence}", "     ")
    screen.paragraph(f"{finding.advice} Assumes {finding.assumption}.", "     ")
    if with_code:
        screen.line(f"     - {finding.before}", "red")
        screen.line(f"     + {finding.after}", "green")


def _kernels(screen: Screen, report: Report, instances: int) -> None:
    if not report.kernel_gains:
        return
    screen.heading("The most that a faster kernel can save")
    rows = []
    for gain in report.kernel_gains:
        saving = f"{duration(gain.most_saving_ns / instances)} ({percent(gain.most_saving_ns, report.baseline_ns)})"
        hint = "FP32; could use tensor cores" if gain.could_use_tensor_cores else ""
        rows.append(
            (
                short_name(gain.name, screen.width - 56),
                saving if gain.most_saving_ns > _NOTHING * report.baseline_ns else "nothing",
                hint,
            )
        )
    screen.table(rows, "<><")


def _tables(screen: Screen, report: Report, everything: bool) -> None:
    shown = None if everything else _ROWS_SHOWN
    calls = [("API call", "calls", "own", "blocked")] + [
        (
            short_name(call.name, 26),
            f"{call.calls:,}",
            duration(call.overhead_ns),
            duration(blocked) if blocked else "-",
        )
        for call in report.api_calls[:shown]
        for blocked in [call.waiting_ns + call.transfer_ns]
    ]
    left = aligned(calls, "<>>>") if report.api_calls else []
    room = screen.width - sum(map(len, left[:1])) - 27
    side_by_side = room >= 24 and bool(left)
    work = [("GPU activity", "count", "time")] + [
        (
            short_name(total.name, room if side_by_side else screen.width - 24) + " (inferred)" * total.inferred,
            f"{total.count:,}",
            duration(total.ns),
        )
        for total in report.activities[:shown]
    ]
    right = aligned(work, "<>>") if report.activities else []
    covers = (
        "the whole trace" if report.scope.range is None else "all passes" if report.scope.instances > 1 else "the range"
    )
    screen.heading(f"Totals for {covers}" + " (blocked time is the GPU's; do not add it)" * bool(left))
    if side_by_side:
        screen.table(
            [(call, "", activity) for call, activity in zip_longest(left, right, fillvalue="")], "<<<", has_header=True
        )
    else:
        for table in (left, right):
            screen.table([(row,) for row in table], "<", has_header=True)


def _next_commands(report: Report, file: str) -> list[str]:
    scope = report.scope.range
    if major := [finding for finding in report.findings if not finding.is_minor]:
        fixes = [word for finding in major[:FINDINGS_SHOWN] for word in ("--fix", finding.kind)]
        return [command("explain", file, scope, major[0].event), command("whatif", file, scope, *fixes)]
    if report.limit.name and report.limit.category == "kernel" and report.kernel_gains:
        kernel = bare_kernel(report.limit.name)
        ncu = shlex.join(["ncu", "--set", "full", "-c", "3", "-k", f"regex:{re.escape(kernel)}"])
        return [command("explain", file, scope, kernel), f"{ncu} YOUR_PROGRAM"]
    if report.limit.category == "copy":
        return [command("overlap", file, scope)]
    return [command("explain", file, scope, plain_function(call.name)) for call in report.api_calls[:1]]

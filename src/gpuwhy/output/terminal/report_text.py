"""The report as text: the verdict first, one screen long, and the next command last."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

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
_RANGES_SHOWN = 3

# The verdict mentions the cost of tracing above this share of the wall time.
_NOTABLE_TRACING = 0.05
# Up to this share of the baseline, a faster kernel is said to save nothing.
_NEGLIGIBLE_GAIN = 0.005
# A finding's saving after the other fixes is mentioned if it is more than this many times its saving alone.
_NOTABLY_MORE_LATER = 2
# The host is said to remain the limit if the fixes together save less than this share of the limit's time.
_LITTLE_OF_THE_LIMIT = 0.25

_LONGEST_RANGE_NAME = 24
_LONGEST_CALL_NAME = 26
# The totals are stacked unless the activities' names can have this many characters beside the API calls.
_LEAST_NAME_WIDTH = 24
# A name gets what is left of the screen's width after these many characters for the rest of its row.
_REST_OF_GAIN_ROW = 56
_REST_OF_ACTIVITY_ROW = 24
_GAP_BETWEEN_TOTALS = 3

_SAVING_VERBS = {"replay": "Saves", "model": "Saves about", "bound": "Could save up to"}
_BLINDING_DAMAGE = ("no-api-calls", "unexplained-delay")
_HOST_CATEGORIES = ("host_code", "api")


class PerInstance(NamedTuple):
    """A report's times are divided by its steps or passes. `unit` is " a step" or " a pass", or empty for just one."""

    instances: int
    unit: str


def per_instance(report: Report) -> PerInstance:
    steady = report.scope.steady_state
    instances = steady.steps if steady else report.scope.instances
    unit = " a step" if steady else " a pass"
    return PerInstance(instances, unit if instances > 1 else "")


def show_report(screen: Screen, report: Report | SummaryReport, file: str, everything: bool = False) -> None:
    if isinstance(report, SummaryReport):
        show_summary(screen, report, file, everything)
        return
    instances, unit = per_instance(report)
    show_verdict(screen, report)
    if report.wall_ns:
        screen.heading(f"{path_heading(unit)} (critical path)")
        show_path(screen, (report.scope.steady_state or report).critical_path, instances)
    if report.activities:
        _show_findings(screen, report, unit, everything)
        _show_kernel_gains(screen, report, instances)
    if report.api_calls or report.activities:
        _show_totals(screen, report, None if everything else _ROWS_SHOWN)
    show_quality(screen, report.quality)
    if commands := _next_commands(report, file):
        screen.suggest(*commands)


def path_heading(unit: str) -> str:
    return f"Where the time of{unit} went" if unit else "Where the time went"


def show_verdict(screen: Screen, report: Report) -> None:
    """Show how long the scope took and how busy the GPU was, and what else to know before reading on."""
    screen.paragraph(_headline(report), style="bold")
    if not report.activities:
        if report.recording_advice:
            screen.paragraph(report.recording_advice)
        return
    screen.paragraph("; ".join(_circumstances(report)), style="dim")
    _show_communication(screen, report)
    for warning in _warnings(report):
        screen.paragraph(warning, style="yellow")


def _gpu_count(report: Report) -> int:
    return max(len(report.devices), 1)


def _headline(report: Report) -> str:
    scope = report.scope
    times = scope.steady_state or report
    name = scope.range if scope.range is not None else report.program or "trace"
    instances = per_instance(report).instances
    if instances > 1:
        noun = "steps" if scope.steady_state else "passes"
        length = f"{instances:,} {noun}, {duration(times.wall_ns / instances)} each"
    else:
        length = duration(times.wall_ns)
    if not report.activities:
        return f"{name}: {length}, {counted(report.counts.api_calls, 'API call')}, no GPU work recorded"
    gpus = _gpu_count(report)
    busy = percent(times.gpu_busy_ns, times.wall_ns * gpus)
    return f"{name}: {length}, {'GPU' if gpus == 1 else 'GPUs'} busy {busy}"


def _circumstances(report: Report) -> Iterator[str]:
    """Yield phrases on the GPUs, the steady state, the cost of tracing, the settings and the ranges on offer."""
    scope = report.scope
    wall = (scope.steady_state or report).wall_ns
    models = [f"{count} × {model}" if count > 1 else model for model, count in Counter(report.devices).items()]
    if gpus := ", ".join(models):
        yield gpus
    if scope.steady_state:
        yield f"the steady state is {percent(wall, report.wall_ns)} of the trace's {duration(report.wall_ns)}"
    tracing_ns = wall - report.baseline_ns
    if tracing_ns > _NOTABLE_TRACING * wall:
        yield _tracing_phrase(report, tracing_ns)
    for setting, value in report.settings.items():
        yield f"{setting}={value}"
    if scope.range is None and scope.ranges:
        names = [short_name(name, _LONGEST_RANGE_NAME) for name in list(scope.ranges)[:_RANGES_SHOWN]]
        yield f"--range takes {', '.join(names)}"


def _tracing_phrase(report: Report, tracing_ns: int) -> str:
    instances, unit = per_instance(report)
    source = "calibrated" if report.tracing_cost_source == "calibration" else "typical"
    cost = duration(tracing_ns / instances)
    untraced = duration(report.baseline_ns / instances)
    return f"tracing added about {cost}{unit} at its {source} cost, so untraced it takes about {untraced}"


def _show_communication(screen: Screen, report: Report) -> None:
    communication = report.communication
    if not communication:
        return
    instances, unit = per_instance(report)
    share = percent(communication.ns, communication.gpu_busy_ns)
    if 2 * communication.ns > (report.scope.steady_state or report).gpu_busy_ns:
        opening = f"The GPU's work is mostly communication: {share}"
    else:
        opening = f"Communication is {share} of the GPU's work"
    time = duration(communication.ns / _gpu_count(report) / instances)
    exposed = percent(communication.exposed_ns, communication.ns)
    screen.paragraph(
        f"{opening}, {time}{unit}, of which {exposed} has no other kernel running. "
        "That includes waiting for other ranks."
    )


def _warnings(report: Report) -> Iterator[str]:
    """Yield a sentence for GPU work that seems to be missing, and one for each thing that never finished."""
    if any(damage.kind == "unexplained-delay" for damage in report.quality):
        yield "The trace seems to lack some GPU work, so idle and host time are overstated."
    for item in report.unfinished[:_ROWS_SHOWN]:
        verb = "returned" if item.subject == "call" else "finished"
        place = f" ({item.source})" if item.source else ""
        yield f"{short_name(item.name)}{place} had not {verb} after {duration(item.ns)}, when the recording ended."


def saving_phrase(finding: Finding, unit: str) -> str:
    def each(ns: int) -> str:
        return duration(ns / finding.instances)

    verb = _SAVING_VERBS[finding.basis]
    saving = f"{verb} {each(finding.saving_ns)}{unit} ({percent(finding.saving_ns, finding.baseline_ns)})"
    if finding.basis == "bound":
        return f"{saving}."
    afterwards = each(finding.saving_after_others_ns)
    if not pays_alone(finding):
        return f"{verb} {afterwards}{unit} once the others are fixed, and little before."
    text = f"{saving}, {each(finding.low_ns)} to {each(finding.high_ns)}"
    if finding.saving_after_others_ns > _NOTABLY_MORE_LATER * finding.saving_ns:
        text += f"; {afterwards} once the others are fixed"
    return f"{text}."


def _major_findings(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if not finding.is_minor]


def _is_blind(report: Report) -> bool:
    """Tell whether the trace lacks so much that the absence of findings means nothing."""
    return report.limit.category == "unexplained" or any(damage.kind in _BLINDING_DAMAGE for damage in report.quality)


def findings_heading(report: Report) -> str:
    if _major_findings(report):
        return "What to fix"
    return "No fix can be told from this trace" if _is_blind(report) else "Nothing to fix"


def closing_notes(report: Report) -> list[str]:
    """Say what all the fixes save together, and what limits the run if they leave most of that limit."""
    limit = limit_phrase(report.limit, (report.scope.steady_state or report).wall_ns)
    major = _major_findings(report)
    if not major:
        return [] if _is_blind(report) else [f"The limit is {limit}."]
    instances, unit = per_instance(report)
    saving = report.saving_together_ns
    notes = []
    if len(major) > 1:
        notes.append(
            f"All together save {duration(saving / instances)}{unit} ({percent(saving, report.baseline_ns)}), "
            f"leaving {duration((report.baseline_ns - saving) / instances)}."
        )
    if report.limit.category in _HOST_CATEGORIES and saving < _LITTLE_OF_THE_LIMIT * report.limit.ns:
        notes.append(f"The limit remains {limit}.")
    return notes


def _show_findings(screen: Screen, report: Report, unit: str, everything: bool) -> None:
    screen.heading(findings_heading(report))
    for number, finding in enumerate(_major_findings(report), start=1):
        show_finding(screen, number, finding, saving_phrase(finding, unit), everything)
    for note in closing_notes(report):
        screen.paragraph(note, "  ")
    minor = [finding for finding in report.findings if finding.is_minor]
    if minor:
        screen.heading("Also seen")
    for finding in minor:
        screen.paragraph(f"{finding.title}. {finding.evidence}", "  ")
        if everything:
            screen.paragraph(finding.advice, "    ")


def show_finding(screen: Screen, number: int, finding: Finding, saving: str, everything: bool) -> None:
    """Show a numbered finding. Without `everything`, only the first few have details, and only the first has code."""
    indent = "     "
    screen.paragraph(f"{finding.title}  [{finding.kind}]", f"  {number}. ", "bold")
    screen.paragraph(saving, indent, "green")
    if everything or number <= FINDINGS_SHOWN:
        place = f"At {finding.where}. " if finding.where else ""
        screen.paragraph(place + finding.evidence, indent)
        screen.paragraph(f"{finding.advice} Assumes {finding.assumption}.", indent)
    if everything or number == 1:
        screen.line(f"{indent}- {finding.before}", "red")
        screen.line(f"{indent}+ {finding.after}", "green")


def _show_kernel_gains(screen: Screen, report: Report, instances: int) -> None:
    if not report.kernel_gains:
        return
    screen.heading("The most that a faster kernel can save")
    rows = []
    for gain in report.kernel_gains:
        name = short_name(gain.name, screen.width - _REST_OF_GAIN_ROW)
        if gain.most_saving_ns > _NEGLIGIBLE_GAIN * report.baseline_ns:
            saving = f"{duration(gain.most_saving_ns / instances)} ({percent(gain.most_saving_ns, report.baseline_ns)})"
        else:
            saving = "nothing"
        hint = "FP32; could use tensor cores" if gain.could_use_tensor_cores else ""
        rows.append((name, saving, hint))
    screen.table(rows, "<><")


def _show_totals(screen: Screen, report: Report, most_rows: int | None) -> None:
    """Show the totals of API calls and of GPU activities, side by side if the screen is wide enough."""
    screen.heading(_totals_heading(report))
    calls = _call_lines(report, most_rows)
    name_width = screen.width - _REST_OF_ACTIVITY_ROW
    width_beside_calls = name_width - len(calls[0]) - _GAP_BETWEEN_TOTALS if calls else 0
    if width_beside_calls >= _LEAST_NAME_WIDTH:
        _show_side_by_side(screen, calls, _activity_lines(report, most_rows, width_beside_calls))
    else:
        for lines in (calls, _activity_lines(report, most_rows, name_width)):
            screen.table([(line,) for line in lines], "<", has_header=True)


def _show_side_by_side(screen: Screen, left: Sequence[str], right: Sequence[str]) -> None:
    rows = [(first, "", second) for first, second in zip_longest(left, right, fillvalue="")]
    screen.table(rows, "<<<", has_header=True)


def _totals_heading(report: Report) -> str:
    if report.scope.range is None:
        covered = "the whole trace"
    else:
        covered = "all passes" if report.scope.instances > 1 else "the range"
    caution = " (blocked time is the GPU's; do not add it)" if report.api_calls else ""
    return f"Totals for {covered}{caution}"


def _call_lines(report: Report, most_rows: int | None) -> list[str]:
    if not report.api_calls:
        return []
    rows = [("API call", "calls", "own", "blocked")]
    for call in report.api_calls[:most_rows]:
        blocked_ns = call.waiting_ns + call.transfer_ns
        blocked = duration(blocked_ns) if blocked_ns else "-"
        rows.append((short_name(call.name, _LONGEST_CALL_NAME), f"{call.calls:,}", duration(call.overhead_ns), blocked))
    return aligned(rows, "<>>>")


def _activity_lines(report: Report, most_rows: int | None, name_width: int) -> list[str]:
    if not report.activities:
        return []
    rows = [("GPU activity", "count", "time")]
    for total in report.activities[:most_rows]:
        name = short_name(total.name, name_width)
        if total.inferred:
            name += " (inferred)"
        rows.append((name, f"{total.count:,}", duration(total.ns)))
    return aligned(rows, "<>>")


def _next_commands(report: Report, file: str) -> list[str]:
    range_name = report.scope.range
    if major := _major_findings(report):
        fixes = [word for finding in major[:FINDINGS_SHOWN] for word in ("--fix", finding.kind)]
        return [command("explain", file, range_name, major[0].event), command("whatif", file, range_name, *fixes)]
    if report.limit.name and report.limit.category == "kernel" and report.kernel_gains:
        kernel = bare_kernel(report.limit.name)
        ncu = shlex.join(["ncu", "--set", "full", "-c", "3", "-k", f"regex:{re.escape(kernel)}"])
        return [command("explain", file, range_name, kernel), f"{ncu} YOUR_PROGRAM"]
    if report.limit.category == "copy":
        return [command("overlap", file, range_name)]
    if report.api_calls:
        return [command("explain", file, range_name, plain_function(report.api_calls[0].name))]
    return []

"""A comparison, for a terminal or a pull request."""

import re

from gpuwhy.answers.diff.diff import ChangeCause, Diff
from gpuwhy.output.terminal.path_text import CATEGORY_NAMES
from gpuwhy.output.terminal.screen import Screen, printable
from gpuwhy.platforms.names import is_collective, short_name
from gpuwhy.support.units import duration

_KERNELS_SHOWN = 5
_SHOWN_SHARE = 0.005
_MARKUP = re.compile(r"[\\`*_{}\[\]<>()#|~&@!$:]")
_Cells = list[tuple[str, ...]]


def _signed(ns: float) -> str:
    return f"{'+' * (ns > 0)}{duration(ns)}"


def _headline(diff: Diff) -> str:
    subject = {"range": f"A pass of {diff.range}", "steps": "A step", "trace": "The run", "totals": "Kernel time"}[
        diff.scope
    ]
    share = f"{abs(diff.change_ns) / max(diff.before_ns, 1):.1%}"
    verdict = (
        "the same within noise"
        if diff.verdict == "same"
        else f"{share} {'more' if diff.change_ns > 0 else 'less'} time"
    )
    return f"{subject}: {duration(diff.before_ns)} → {duration(diff.after_ns)}, {verdict}"


def _cause(diff: Diff, cause: ChangeCause) -> str:
    if cause.subject == "finding":
        finding = next(finding for finding in diff.findings if finding.kind == cause.name)
        state = {"came": "New", "went": "Fixed", "stayed": "Worse" if cause.ns > 0 else "Better"}[finding.state]
        return f"{state}: {finding.title} [{finding.kind}]"
    if cause.subject == "kernel":
        kernel = next(kernel for kernel in diff.kernels if kernel.name == cause.name)
        runs = f", in {kernel.runs_before:g} → {kernel.runs_after:g} runs" * (kernel.runs_before != kernel.runs_after)
        return f"Kernel {short_name(cause.name)}: {duration(kernel.before_ns)} → {duration(kernel.after_ns)}{runs}"
    return f"{'More' if cause.ns > 0 else 'Less'} time in {CATEGORY_NAMES[cause.name]}"


def _path_rows(diff: Diff) -> _Cells:
    """Kernels are listed under their category, and small parts are gathered, so that each level adds up."""
    least, rows = _SHOWN_SHARE * max(diff.before_ns, diff.after_ns), _Cells()
    shown = [part for part in diff.categories if abs(part.change_ns) >= least or part.after_ns >= 20 * least]
    kernels = sorted(diff.kernels, key=lambda kernel: -abs(kernel.critical_change_ns))[:_KERNELS_SHOWN]
    kernels = [kernel for kernel in kernels if abs(kernel.critical_change_ns) >= least]
    for part in shown:
        rows.append(
            (CATEGORY_NAMES[part.name], duration(part.before_ns), duration(part.after_ns), _signed(part.change_ns))
        )
        if part.name == "kernel" and (own := [k for k in kernels if not is_collective(k.name)]):
            rows += [(f"  {short_name(kernel.name)}", "", "", _signed(kernel.critical_change_ns)) for kernel in own]
            if abs(rest := part.change_ns - sum(kernel.critical_change_ns for kernel in own)) >= least / 10:
                rows.append(("  other kernels", "", "", _signed(rest)))
    if others := [part for part in diff.categories if part not in shown]:
        before, after = sum(part.before_ns for part in others), sum(part.after_ns for part in others)
        rows.append(("other", duration(before), duration(after), _signed(after - before)))
    return rows


def _tables(diff: Diff) -> dict[str, _Cells]:
    kernels: _Cells = [
        (
            short_name(k.name),
            duration(k.before_ns),
            duration(k.after_ns),
            f"{k.after_ns / k.before_ns - 1:+.1%}" if k.before_ns else "new",
        )
        for k in diff.kernels[:_KERNELS_SHOWN]
        if k.verdict != "same"
    ]
    findings: _Cells = [
        (f.kind, *(duration(ns) if ns else "-" for ns in (f.saving_before_ns, f.saving_after_ns)), f.state)
        for f in diff.findings
    ]
    path = _path_rows(diff) if diff.scope != "totals" else []
    tables = {"Critical path": path, "Kernels that changed": kernels, "Findings, by saving": findings}
    return {title: rows for title, rows in tables.items() if rows}


def _method(diff: Diff) -> str:
    repeats = f"Means of {diff.instances[0]:,} and {diff.instances[1]:,}; " * (max(diff.instances) > 1)
    text = f"{repeats}a change of up to {duration(diff.noise_ns)} counts as noise."
    return " ".join([text[0].upper() + text[1:], *diff.cautions])


def show_diff(screen: Screen, diff: Diff) -> None:
    screen.paragraph(
        _headline(diff), style={"slower": "bold red", "faster": "bold green", "same": "bold"}[diff.verdict]
    )
    for number, cause in enumerate(diff.causes, start=1):
        screen.paragraph(f"{_cause(diff, cause)}  {_signed(cause.ns)}", f"  {number}. ")
    for title, rows in _tables(diff).items():
        screen.line()
        screen.table([(title, "before", "after", "change"), *rows], "<>>>", has_header=True)
    screen.line()
    screen.paragraph(_method(diff), style="dim")


def diff_markdown(diff: Diff) -> str:
    def plain(text: str) -> str:
        """As entities, which no renderer takes for markup, a link or a mention."""
        escaped = _MARKUP.sub(lambda match: f"&#{ord(match[0])};" + "\u2060" * (match[0] == "@"), printable(text))
        return re.sub("^  ", "&emsp;", escaped)

    lines = [f"**{plain(_headline(diff))}**", ""]
    lines += [f"{n}. {plain(_cause(diff, cause))}, {_signed(cause.ns)}" for n, cause in enumerate(diff.causes, start=1)]
    for title, rows in _tables(diff).items():
        lines += ["", f"| {title} | Before | After | Change |", "|---|--:|--:|--:|"]
        lines += [f"| {' | '.join(map(plain, row))} |" for row in rows]
    return "\n".join([*lines, "", plain(_method(diff))])

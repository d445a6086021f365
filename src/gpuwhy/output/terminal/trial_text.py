"""A trial, for a terminal or a pull request."""

from itertools import groupby
from pathlib import Path

from gpuwhy.experiments.changes.change import Edit
from gpuwhy.experiments.results_check import ResultsCheck
from gpuwhy.experiments.trial.results import BestCombination, OneOffCost, StepTime, Trial, TriedChange
from gpuwhy.output.markdown import escaped, fenced
from gpuwhy.output.terminal.screen import Screen, aligned
from gpuwhy.support.units import counted, duration, size

_WIDTH = 100
_UNITS = (("s", 1e9), ("ms", 1e6), ("µs", 1e3))
_OUTCOMES = {"nan": "NaN"}
_CODE_STYLES = {"-": "red", "+": "green"}
_WIDEST_INTERVAL = 2  # A measured interval whose ends differ by a larger factor tells a reader nothing.
_SHOWN_DIFFERENCE = 1e-4  # A smaller one is shown as a bound.


def show_trial(screen: Screen, trial: Trial) -> None:
    screen.width = min(screen.width, _WIDTH)
    screen.paragraph(_headline(trial), style="bold green" if trial.best else "bold")
    if trial.changes:
        screen.line()
        _show_table(screen, trial)
    for note in _notes_on_changes(trial):
        screen.paragraph(note, "  ")
    if trial.best:
        screen.heading(f"Best: {_joined(trial.best.names)}")
        screen.paragraph(_about_best(trial, trial.best), "  ")
        for line in _code_lines(trial.best.edits):
            screen.line(f"  {line}", _CODE_STYLES.get(line[0], "cyan"))
    screen.line()
    screen.paragraph(_method_note(trial), style="dim")
    for caution in _cautions(trial):
        screen.paragraph(caution, style="yellow")


def trial_markdown(trial: Trial) -> str:
    lines = [f"**{escaped(_headline(trial))}**"]
    if trial.changes:
        header, *rows = _rows(trial)
        bases = [_joined(change.on_top_of) or "-" for change in trial.changes]
        table = [(row[0], base, *row[1:]) for row, base in zip([header, *rows], ["on top of", *bases], strict=True)]
        first, *rest = (f"| {' | '.join(map(escaped, row))} |" for row in table)
        lines += ["", first, "|---|---|--:|--:|--:|--:|---|", *rest]
    if notes := _notes_on_changes(trial):
        lines += ["", *(f"- {escaped(note)}" for note in notes)]
    if trial.best:
        lines += ["", f"**Best: {escaped(_joined(trial.best.names))}.** {escaped(_about_best(trial, trial.best))}"]
    if trial.best and trial.best.edits:
        lines += ["", *fenced(_code_lines(trial.best.edits), "diff")]
    return "\n".join([*lines, "", escaped(" ".join([_method_note(trial), *_cautions(trial)]))])


def _joined(names: tuple[str, ...]) -> str:
    return " + ".join(names)


def _headline(trial: Trial) -> str:
    if trial.best:
        measured = trial.best.measured
        change = f"{duration(measured.before_ns)} → {duration(measured.step.ns)} a {trial.unit}"
        return f"{trial.program}: {change}, {measured.before_ns / measured.step.ns:.2f} times as fast"
    has_tried = any(change.outcome != "not-tried" for change in trial.changes)
    verdict = "no gain was shown" if has_tried else "no change was tried"
    return f"{trial.program}: a {trial.unit} takes {_measured(trial.baseline)}; {verdict}"


def _is_rough(time: StepTime) -> bool:
    return time.high_ns > _WIDEST_INTERVAL * time.low_ns


def _measured(time: StepTime) -> str:
    if _is_rough(time):
        return f"roughly {duration(time.ns)}"
    return f"{duration(time.ns)} ({duration(time.low_ns)} to {duration(time.high_ns)})"


def _show_table(screen: Screen, trial: Trial) -> None:
    header, *lines = aligned(_rows(trial), "<>>>><")
    screen.line(f"  {header}", "dim")
    for base, group in groupby(zip(trial.changes, lines, strict=True), lambda pair: pair[0].on_top_of):
        if base:
            screen.paragraph(f"on top of {_joined(base)}:", "  ", "dim")
        for change, line in group:
            screen.line(f"  {line}", "green" if change.is_kept else "")


def _rows(trial: Trial) -> list[tuple[str, ...]]:
    """Return the header and a row for each change. All times are in one unit, so that they can be compared."""
    shortest = min([trial.baseline.ns, *(change.measured.step.ns for change in trial.changes if change.measured)])
    unit, scale = next((pair for pair in _UNITS if shortest >= pair[1]), _UNITS[-1])

    def figure(ns: int) -> str:
        value = ns / scale
        return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"

    def cell(time: StepTime | None) -> str:
        return f"{figure(time.ns)} ({figure(time.low_ns)}-{figure(time.high_ns)})" if time else "-"

    def measured_cell(time: StepTime) -> str:
        return f"roughly {figure(time.ns)}" if _is_rough(time) else cell(time)

    rows = [(f"change ({figure(trial.baseline.ns)} {unit})", "predicted", "measured", "memory", "results", "outcome")]
    for change in trial.changes:
        measured = change.measured
        rows.append(
            (
                "+".join(change.names),
                ("*" if change.missed else "") + cell(change.predicted),
                measured_cell(measured.step) if measured else "-",
                size(measured.peak_bytes) if measured and measured.peak_bytes else "-",
                _results_cell(change.results),
                _outcome_cell(change),
            )
        )
    return list(rows)


def _outcome_cell(change: TriedChange) -> str:
    words = "kept" if change.is_kept else _OUTCOMES.get(change.outcome, change.outcome.replace("-", " "))
    if change.measured and change.outcome in ("gain", "slower"):
        return f"{words}, {change.measured.step.ns / change.measured.before_ns - 1:+.0%}"
    if change.is_kept:
        return "kept, unsure"
    return "too noisy" if _is_too_noisy(change) else words


def _is_too_noisy(change: TriedChange) -> bool:
    return change.outcome == "no-gain" and change.measured is not None and _is_rough(change.measured.step)


def _results_cell(results: ResultsCheck | None) -> str:
    if results is None or (results.verdict == "not-checked" and results.difference is None):
        return "-"
    return {"same": "same", "nan": "NaN"}.get(results.verdict) or _difference(results.difference)


def _difference(share: float | None) -> str:
    if not share:
        return "0%"
    if share < _SHOWN_DIFFERENCE:
        return f"<{_SHOWN_DIFFERENCE:.2%}"
    return f"{share:.2%}" if share < 0.1 else f"{share:.0%}"


def _notes_on_changes(trial: Trial) -> list[str]:
    """Say what the table has no room for. Changes of which the same is said share a line."""
    names_by_note: dict[str, list[str]] = {}
    for change in trial.changes:
        if note := _note(trial, change):
            names_by_note.setdefault(note, []).append("+".join(change.names))
    notes = [f"{', '.join(dict.fromkeys(names))}: {note}" for note, names in names_by_note.items()]
    has_missed = any(change.missed for change in trial.changes)
    return ["* The prediction missed."] * has_missed + notes


def _note(trial: Trial, change: TriedChange) -> str:
    if change.reason:
        return change.reason
    if change.results and change.outcome in ("drifts", "nan"):
        return _results_sentence(change.results)
    # The combination repays a cost with the gains of all its changes, which hides a change that is slow to pay.
    is_all_of_best = change.is_kept and trial.best is not None and change.names == trial.best.names
    if change.measured and change.measured.one_off and not is_all_of_best:
        return f"The {_cost(change.measured.one_off, trial.unit, 'repaid by its own gain')}."
    return ""


def _results_sentence(results: ResultsCheck) -> str:
    subject = f"The {results.compared}"
    differ = f"{subject} differ by {_difference(results.difference)}"
    return {
        "same": f"{subject} are the same.",
        "within-noise": f"{differ}, much as the baseline's own do.",
        "rounding": f"{differ}, which rounding explains.",
        "drifts": f"{differ}, and the baseline's own by {_difference(results.noise)}.",
        "nan": f"{subject} are no longer finite.",
        "not-checked": f"Check the results yourself. {results.reason}",
    }[results.verdict]


def _cost(cost: OneOffCost, unit: str, repaid: str) -> str:
    def after(words: str, steps: int | None) -> str:
        return f", {words} after {counted(steps, unit)}" if steps else ""

    text = f"first start takes {duration(cost.first_ns)} longer{after(repaid, cost.repaid_after_steps)}"
    if cost.later_ns is not None:
        text += f"; later ones {duration(cost.later_ns)}{after('repaid', cost.later_repaid_after_steps)}"
    return text


def _about_best(trial: Trial, best: BestCombination) -> str:
    measured = best.measured
    if best.is_confirmed:
        # The interval holds the original's noise too, so it is one of the speed-up rather than of this time.
        least, most = (measured.before_ns / ns for ns in (measured.step.high_ns, measured.step.low_ns))
        took = f"In {counted(measured.runs, 'fresh run')}, a {trial.unit} took {duration(measured.step.ns)}"
        sentences = [f"{took}, which is {least:.2f} to {most:.2f} times as fast."]
    else:
        sentences = [f"A {trial.unit} should take {_measured(measured.step)}, but no fresh run has confirmed that."]
    sentences.append(_results_sentence(best.results))
    if trial.baseline_peak_bytes and measured.peak_bytes:
        sentences.append(f"Peak memory: {size(trial.baseline_peak_bytes)} → {size(measured.peak_bytes)}.")
    if measured.one_off:
        opening = "With all these changes, the" if len(best.names) > 1 else "The"
        sentences.append(f"{opening} {_cost(measured.one_off, trial.unit, 'repaid')}.")
    if step := best.late_pause_step:
        sentences.append(f"Step {step} has a one-off pause, which counts as start-up. Time only the steps after it.")
    return " ".join(sentences)


def _code_lines(edits: tuple[Edit, ...]) -> list[str]:
    """Return the edits as a diff, with each place on a line above its code."""
    lines = []
    for place, group in groupby(edits, _place):
        lines.append(place)
        for edit in group:
            removed = (edit.was or "").splitlines() if edit.position == "instead" else []
            lines += [f"- {line}" for line in removed] + [f"+ {line}" for line in edit.code.splitlines()]
    return lines


def _place(edit: Edit) -> str:
    if edit.position == "shell":
        return "In the shell, in front of the command:"
    if edit.position == "described":
        near = f" (see {_file(edit)}:{edit.line})" if edit.file else ""
        return f"{(edit.hint or 'In the program').rstrip('.:')}{near}:"
    if edit.position == "after":
        return f"After {_file(edit)}:{(edit.line or 0) + max(len((edit.was or '').splitlines()) - 1, 0)}:"
    return f"{'Before' if edit.position == 'before' else 'At'} {_file(edit)}:{edit.line}:"


def _file(edit: Edit) -> str:
    """Return a file's path from the working folder if it is in there."""
    path = Path(edit.file or "")
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _method_note(trial: Trial) -> str:
    runs = f"{counted(trial.runs, 'run')} in {trial.seconds:.0f} s"
    return f"{runs}, timed by {trial.step_source}. Measured ranges are 95% intervals over runs."


def _cautions(trial: Trial) -> list[str]:
    endings = {
        "out-of-time": "The budget ran out. With a larger --budget it may find more.",
        "interrupted": "It was interrupted, so these are the results so far.",
        "baseline-failed": f"It stopped early, since the unchanged program failed in a later run: {trial.reason}",
    }
    cautions = [endings[trial.ending]] if trial.ending in endings else []
    if trial.ending != "interrupted" and any(map(_is_too_noisy, trial.changes)):
        cautions.append(
            "Some runs were too few or too uneven to tell. Check that nothing else uses the GPU or the CPU."
        )
    if (total := trial.total_steps) and (unpaid := [one for one in trial.changes if _is_repaid_after(one, total)]):
        names = ", ".join("+".join(change.names) for change in unpaid)
        cautions.append(f"The program ends after {counted(total, trial.unit)}. Only a longer run repays {names}.")
    if trial.ending == "done" and not trial.changes:
        why = "No finding has a change that applies" if trial.is_diagnosed else "No GPU work was seen"
        cautions.append(f"{why}. Name a change with --fix, or measure your own edit with --against.")
    return cautions


def _is_repaid_after(change: TriedChange, steps: int) -> bool:
    """Tell whether a kept change needs more steps than these to repay its cost, even with the compiler's cache warm."""
    cost = change.measured.one_off if change.is_kept and change.measured else None
    if cost is None:
        return False
    soonest = cost.repaid_after_steps if cost.later_ns is None else cost.later_repaid_after_steps
    return soonest is not None and soonest > steps

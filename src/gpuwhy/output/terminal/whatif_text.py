"""A prediction."""

from gpuwhy.answers.whatif import WhatIf
from gpuwhy.output.terminal.path_text import limit_phrase
from gpuwhy.output.terminal.screen import Screen
from gpuwhy.support.units import duration, percent


def _change(baseline: float, predicted: float, low: float, high: float) -> str:
    difference = baseline - predicted
    if abs(difference) < 0.005 * baseline or not difference:
        effect = "gains nothing"
    else:
        verb = "saves" if difference > 0 else "costs"
        effect = f"{verb} {duration(abs(difference))} ({percent(abs(difference), baseline)})"
    return f"{duration(baseline)} → {duration(predicted)} (range {duration(low)} to {duration(high)}); {effect}"


def show_whatif(screen: Screen, result: WhatIf) -> None:
    count, steady = max(len(result.instances), 1), result.steady_state
    times = (result.baseline_ns, result.predicted_ns, result.low_ns, result.high_ns)
    if steady:
        per_step = (
            ns / steady.steps for ns in (steady.baseline_ns, steady.predicted_ns, steady.low_ns, steady.high_ns)
        )
        screen.paragraph(f"A step: {_change(*per_step)}", style="bold")
    name = "The whole trace" if result.range is None else f"A pass of {result.range}" if count > 1 else result.range
    screen.paragraph(f"{name}: {_change(*(ns / count for ns in times))}", style="" if steady else "bold")
    screen.paragraph(
        f"Times leave out the cost of tracing; as recorded it took {duration(result.recorded_ns / count)}.", style="dim"
    )
    if result.not_found:
        screen.paragraph(f"Not found here, so not changed: {', '.join(result.not_found)}.", style="yellow")
    if result.predicted_ns:
        screen.line()
        screen.paragraph(f"The limit is then {limit_phrase(result.limit, (steady or result).predicted_ns)}.")
    screen.heading("Assumes")
    for assumption in result.assumptions:
        screen.paragraph(assumption, "  - ")

"""The content of the strip of step times, which under --range has the range's passes."""

from typing import Any

import numpy as np

from gpuwhy.answers.report.steps import SteadyState
from gpuwhy.answers.timeline.step_times import StepTimes
from gpuwhy.output.html.packing import pack
from gpuwhy.output.terminal.screen import printable
from gpuwhy.output.terminal.steps_text import difference_sentence, slow_steps_sentence
from gpuwhy.support.units import counted, duration

# A bar is cut off at this many times the longest step that is not slow, so that one stall does not flatten the rest.
_TALLEST = 3
# No pass counts as slow, so the longest that is not is taken to lie at this percentile.
_ORDINARY_PASSES = 90
_PLURALS = {"step": "steps", "pass": "passes"}
_NOUNS = {"cold": "warm-up step", "usual": "usual step", "slow": "slow step"}


def step_strip(steps: StepTimes | None, steady: SteadyState | None) -> dict[str, Any] | None:
    if not steps:
        return None
    unit = steps.unit
    plural = _PLURALS[unit]
    kinds, kind = np.unique(steps.kinds or [""] * len(steps.times), return_inverse=True)
    usual = np.zeros(len(kinds), np.int64)
    usual[kind[steps.warm_up :]] = steps.usual[steps.warm_up :]
    ordinary = steps.times[steps.warm_up :][~steps.is_slow[steps.warm_up :]]
    longest = ordinary.max(initial=0) if unit == "step" else np.percentile(ordinary, _ORDINARY_PASSES, method="lower")
    top = max(min(int(steps.times.max()), _TALLEST * int(longest)), 1)
    counts = {"cold": steps.warm_up, "usual": len(ordinary), "slow": int(steps.is_slow.sum())}
    legend = {state: counted(count, _NOUNS[state]) for state, count in counts.items() if count}
    return {
        "title": plural.capitalize(),
        "note": "pick one to see it in the timeline",
        "summary": printable(slow_steps_sentence(steady) or "") if steady else "",
        "legend": legend if unit == "step" else {"usual": counted(len(ordinary), unit, plural)},
        "warmUp": steps.warm_up,
        "top": top,
        "topLabel": duration(top),
        "columns": {
            "number": pack(steps.numbers, steps=True),
            "end": pack(steps.ends, steps=True),
            "time": pack(steps.times),
            "kind": pack(kind),
            "slow": pack(steps.is_slow.astype(np.int64)),
        },
        "wordings": [_wording(unit, name, ns) for name, ns in zip(kinds.tolist(), usual.tolist(), strict=True)],
        "barWording": f"This bar stands for {{count}} {plural}.",
        "fieldLabel": f"Go to {unit}",
        "noSuchStep": f"No {unit} has this number. They go from {steps.numbers.min()} to {steps.numbers.max()}.",
        "causes": {place: printable(difference_sentence(cause, "It")) for place, cause in steps.causes.items()},
    }


def _wording(unit: str, kind: str, usual_ns: int) -> dict[str, str]:
    """Return the sentence on a step of one kind in each state. The page fills in the number and the time."""
    takes = f"{unit.capitalize()} {{number}}" + (f" ({kind})" if kind else "") + " takes {time}"
    return {
        "cold": f"{takes}. It is warm-up, which the verdict leaves out.",
        "usual": f"{takes}.",
        "slow": f"{takes}, where a usual one takes {duration(usual_ns)}.",
    }

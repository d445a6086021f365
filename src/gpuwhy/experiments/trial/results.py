"""What a trial finds."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from gpuwhy.answers.result import Result
from gpuwhy.experiments.changes.change import Edit
from gpuwhy.experiments.results_check import ResultsCheck

ChangeOutcome: TypeAlias = Literal[
    "gain",
    "no-gain",
    "slower",
    "not-applied",
    "crashed",
    "out-of-memory",
    "hung",
    "nan",
    "drifts",
    "not-timed",
    "not-tried",
]
Ending: TypeAlias = Literal["done", "out-of-time", "interrupted", "baseline-failed"]


@dataclass(frozen=True)
class StepTime:
    """This is the time of a step. The range is a 95% interval if it was measured, and else that of the prediction."""

    ns: int
    low_ns: int
    high_ns: int


@dataclass(frozen=True)
class OneOffCost:
    """This is the time that a change adds before the steps are warm, and the number of steps that repay it.

    Compilers keep a cache on disk, so runs after the first may pay less. `later_ns` is None if there was only one run.
    """

    first_ns: int
    later_ns: int | None
    repaid_after_steps: int | None
    later_repaid_after_steps: int | None


@dataclass(frozen=True)
class Measurement:
    """A measurement is of `runs` changed runs, in turns with runs without the change, whose step took `before_ns`.

    The interval of `step` holds the noise of both, so a change is beyond noise if `before_ns` lies outside it.
    """

    before_ns: int
    step: StepTime
    runs: int
    peak_bytes: int | None
    one_off: OneOffCost | None


@dataclass(frozen=True)
class TriedChange:
    """This is what came of making the changes with these `names` together, `on_top_of` those that were kept by then.

    `predicted` was stated before the change ran. It is `missed` if its range and the measured interval lie apart.
    """

    names: tuple[str, ...]
    on_top_of: tuple[str, ...]
    outcome: ChangeOutcome
    reason: str
    is_kept: bool
    predicted: StepTime | None
    measured: Measurement | None
    missed: bool
    results: ResultsCheck | None


@dataclass(frozen=True)
class BestCombination:
    """The best combination is measured against the original program, by fresh runs if it `is_confirmed`.

    Otherwise its gain is the product of its parts' gains, which were chosen for being large and so may flatter it.
    `late_pause_step` is a step, counted from 1, in which most runs paused once, after the usual warm-up. It is untimed.
    """

    names: tuple[str, ...]
    measured: Measurement
    is_confirmed: bool
    results: ResultsCheck
    edits: tuple[Edit, ...]
    late_pause_step: int | None = None


@dataclass(frozen=True)
class Trial(Result):
    """A trial has the changes in the order in which they were tried, and the `best` combination if any gains.

    `program` is only a name, since a command's arguments may hold secrets. `reason` says more about the `ending`.
    `total_steps` is the program's length, if a run of it reached its end.
    """

    program: str
    unit: Literal["step", "token"]
    step_source: str
    baseline: StepTime
    baseline_peak_bytes: int | None
    is_diagnosed: bool
    changes: tuple[TriedChange, ...]
    best: BestCombination | None
    runs: int
    seconds: float
    ending: Ending
    reason: str
    total_steps: int | None = None

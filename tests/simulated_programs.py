"""A program with a known truth, noise and drift, on which a trial runs in no time."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import gpuwhy.api  # noqa: F401 (It teaches results to print themselves.)
from gpuwhy.experiments.changes.change import Change, Diagnosis, Edit
from gpuwhy.experiments.runs.run import Run, Steps
from gpuwhy.experiments.trial.measuring import Means
from gpuwhy.experiments.trial.trying import run_trial
from gpuwhy.findings.finding import Finding

COMMAND = ("python", "train.py", "--token=secret")
EDITED = (sys.executable, "edited.py")
STEPS, COLD = 30, 5


def change(name, kinds=(), is_modelled=True, is_applied=True, **traits):
    kinds = tuple(kinds.split()) if isinstance(kinds, str) else kinds
    return Change(
        name=name,
        title=name,
        variables=lambda diagnosis: {f"MADE_{name}": "1"},
        edits=lambda diagnosis: (Edit(f"use('{name}')", "before", "train.py", 7, "for batch in data:"),),
        is_applied=lambda before, after: is_applied,
        kinds=kinds,
        predicted_by=kinds if is_modelled else (),
        **traits,
    )


def finding(kind, share, is_minor=False, basis="model"):
    whole = 10**9
    saving, low, high = (round(whole * min(share * factor, 0.99)) for factor in (1, 0.85, 1.1))
    return Finding(
        kind, saving, low, high, saving, whole, 1, is_minor, "", "", None, 1, "", "", "", "", "", basis=basis
    )


@dataclass
class Program:
    """`step_ms` and `shares` are functions of the set of changes. The command `EDITED` has the change "edited"."""

    step_ms: Callable
    shares: Callable = lambda made: {}
    changes: tuple = ()
    noise: float | Callable = 0.003
    drift: Callable = lambda seconds: 1.0
    seed: int = 0
    run_seconds: float = 12
    cold_seconds: float = 0  # The very first run takes so much longer.
    start_up_seconds: float = 8
    compile_seconds: float = 80
    batches: np.ndarray = field(default_factory=lambda: np.ones(STEPS))
    fails: Callable = lambda made, number: None  # This gives an outcome, or raises. Runs are numbered from 1.
    loss: Callable = lambda made: 2.0
    has_trace: bool = True
    total_steps: int | None = None
    pause: Callable = lambda made, number: None  # This gives a step, counted from 1, that takes two seconds more.

    def __post_init__(self):
        self.now = 0.0
        self.requests = []
        self.made = []
        self.said = []
        self._random = np.random.default_rng(self.seed)

    def run(self, request):
        made = frozenset(name.removeprefix("MADE_") for name in request.variables if name.startswith("MADE_"))
        made |= {"edited"} if request.command == EDITED else set()
        compiling = 0
        if compiled := {one.name for one in self.changes if one.compiles} & made:
            is_cached = any(compiled <= earlier and earlier <= made for earlier in self.made)
            compiling = self.compile_seconds * (0.25 if is_cached else 1)
        cold = 0 if self.requests else self.cold_seconds
        self.requests.append(request)
        self.made.append(made)
        seconds = min(self.run_seconds + cold + compiling, request.most_seconds)
        self.now += seconds
        if seconds < self.run_seconds + cold + compiling:
            return Run("out-of-time", seconds, reason="It ran out of time.")
        if outcome := self.fails(made, len(self.made)):
            return Run(outcome, seconds, reason="It broke.", status=3 if outcome == "crashed" else None)
        noise = self.noise(made) if callable(self.noise) else self.noise
        ns = 1e6 * self.step_ms(made) * self.drift(self.now) * math.exp(self._random.normal(0, noise))
        durations = (ns * self.batches * self._random.normal(1, noise / 2, len(self.batches))).astype(np.int64)
        if paused := self.pause(made, len(self.made)):
            durations[paused - 1] += 2 * 10**9
        steps = Steps(
            durations,
            slice(max(COLD, paused or 0), len(durations)),
            "AdamW.step",
            "step",
            round((self.start_up_seconds + compiling) * 1e9),
            self.total_steps,
        )
        notes = (("result", "losses", "0", "", str(self.loss(made))),)
        return Run("timed", seconds, steps, peak_bytes=(8 - len(made)) * 10**9, notes=notes)

    def diagnose(self, run, made):
        findings = tuple(
            one if isinstance(one, Finding) else finding(kind, one) for kind, one in self.shares(made).items()
        )
        return Diagnosis(run, object() if self.has_trace else None, findings if self.has_trace else (), made)

    def trial(self, fix=(), against=None, budget_seconds=600):
        means = Means(self.run, self.diagnose, lambda: self.now, self.said.append)
        return run_trial(COMMAND, fix, against, budget_seconds, means, self.changes)


def by_factors(base_ms, **factors):
    """Return a truth in which each change multiplies the time."""
    return lambda made: base_ms * math.prod(factors.get(name, 1) for name in made)


def by_table(table):
    """Return a function that gives the value of the last entry whose changes are all made."""
    return lambda made: next(value for names, value in reversed(table.items()) if set(names.split()) <= made)


def wandering(seed, size=0.08):
    """Return a drift that swings by this share within minutes."""
    period, phase = np.random.default_rng([seed, 1]).uniform((150, 0), (600, 2 * math.pi))
    return lambda seconds: 1 + size * math.sin(2 * math.pi * seconds / period + phase)

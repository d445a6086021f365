"""Sequences of launches, written as lists of names, and ways to ask which loops they show. Times are microseconds."""

from simulated_loops import Process, trace_of

import gpuwhy
from gpuwhy.analysis import Analysis
from gpuwhy.trace.tables.activities import Direction
from gpuwhy.trace.tables.ranges import RangeKind, Ranges


def unique(prefix, count):
    """Return names that differ in their letters, since names that differ only in digits count as one kernel's."""
    return [f"{prefix}_{chr(97 + number // 26)}{chr(97 + number % 26)}" for number in range(count)]


def ran(words, lengths=None):
    """Run each word after 100 of host code: a kernel's name, "sync", "upload", a number for more host code, or a range.

    A range is a name with its own words. A kernel takes 10, unless `lengths` has it.
    """
    process = Process(seed=0)

    def run(word):
        if isinstance(word, tuple):
            start = process.now
            for inner in word[1]:
                run(inner)
            process.host(1)
            row = {"start": start, "end": process.now, "name": word[0], "thread": 1, "kind": RangeKind.ANNOTATION}
            process.planted.rows[Ranges].append(row)
        elif not isinstance(word, str):
            process.host(word)
        else:
            process.host(100)
            if word == "sync":
                process.sync()
            elif word == "upload":
                process.copy(Direction.UPLOAD, 1000)
            else:
                process.launch(word, (lengths or {}).get(word, 10))

    for word in words:
        run(word)
    return process.planted


def traced(words, lengths=None):
    return trace_of(ran(words, lengths))


def found(trace):
    return next(iter(Analysis(trace).steps_by_process), None)


def steps(words, lengths=None):
    """Return the number of steps with warm-up, or None."""
    loops = found(traced(words, lengths))
    return loops and len(loops.step)


def loops(words, lengths=None):
    """Return the number of turns of each loop, outermost first."""
    return [len(loop) for loop in found(traced(words, lengths)).loops]


def steady(words, lengths=None):
    return gpuwhy.report(traced(words, lengths)).scope.steady_state

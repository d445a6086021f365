"""When a loop speaks for its process, and a process for the program."""

import pytest
from simulated_loops import trace_of
from written_sequences import found, ran, steps, unique


@pytest.mark.parametrize(("idle", "count"), [(8_000, 3), (16_000, None)])
def test_two_brief_steps_do_not_speak_for_a_program(idle, count):
    assert steps(["a", 1000, *"bcabcabc", idle, "sync"]) == count


@pytest.mark.parametrize(("later", "count"), [(10, 6), (14, None)])
def test_a_brief_loop_before_more_work_only_sets_up(later, count):
    assert steps([*"ab" * 6, 100_000, *unique("work", later)], {"a": 50}) == count


@pytest.mark.parametrize(("kernel", "has_steps"), [(1_000, True), (1_600, False)])
def test_a_helpers_steps_do_not_speak_for_a_busier_process(kernel, has_steps):
    assert bool(found(trace_of(ran("ab" * 6), ran(["long"], {"long": kernel})))) == has_steps

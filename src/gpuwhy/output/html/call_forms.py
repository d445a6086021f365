"""The forms of API calls, in the words of `gpuwhy explain`."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpuwhy.answers.explain.call import WAIT_REASONS, WaitsByName
from gpuwhy.answers.explain.launch_speed import SlowLaunch
from gpuwhy.columns.arrays import distinct, is_among, sum_by, take
from gpuwhy.columns.types import NULL, Ids, Integers, Mask, Rows
from gpuwhy.output.html.blocks import Block, advice_block, table_block, text_block
from gpuwhy.output.html.forms import forms_of, label_slot, share_slot, time_slot
from gpuwhy.output.terminal import call_phrases as phrases
from gpuwhy.output.terminal.activity_text import NAMES_SHOWN
from gpuwhy.platforms.roles import SYNCS, role_of
from gpuwhy.support.units import counted
from gpuwhy.trace.activity_names import is_copy_name

_OVERHEAD = "length-waiting-transfer"
_OWN_PARTS = ("transfer", "startup", "tracing", "pool", "unexplained")
_POLLING = WAIT_REASONS.index("polling")


class _Case(NamedTuple):
    """These are all the choices in the wording of one call. Bit i of `own_parts` is set if it has that part."""

    waits: int
    has_unnamed_wait: bool
    reason: int
    is_inferred: bool
    own_parts: int
    transfer_fit: int
    is_sync: bool
    gpu_names: int
    has_gpu_column: bool
    is_copy: bool
    slowness: int
    has_source: bool
    has_host_code: bool

    @property
    def is_polling(self) -> bool:
        """The last query of a polling loop has the names for the whole loop, even if it did not wait itself."""
        return self.reason == _POLLING or (self.reason == NULL and self.waits > 0)


def call_forms(
    columns: dict[str, Integers], calls: Rows, waits: WaitsByName, strings: Sequence[str], facts: Sequence[object]
) -> tuple[Ids, list[list[Block]]]:
    """Word these events, which are calls. `gpu` is 0 where the partner's length gives it, and `before` where slight."""
    of = {name: values[calls] for name, values in columns.items()}
    size = len(columns["start"])
    unnamed_wait = of["waiting"] - sum_by(waits.call, waits.time, size)[calls]
    parts = [of[name] for name in _OWN_PARTS]
    parts.append(of["length"] - of["waiting"] - sum(parts))
    # A single name is that of the partner, so it is not known where the page lacks the partner.
    gpu_names = np.where((of["gpu_names"] == 1) & (of["partner"] == NULL), 2, of["gpu_names"])
    has_gpu_column = of["gpu"] > 0
    gpu = np.where(has_gpu_column, of["gpu"], take(columns["length"], of["partner"], 0))
    choices = {
        "waits": np.bincount(waits.call, minlength=size)[calls],
        "has_unnamed_wait": unnamed_wait > phrases.NOTABLE_UNNAMED_WAIT * of["length"],
        "reason": of["why"],
        "is_inferred": of["inferred"] > 0,
        "own_parts": np.sum([(part > 0) * np.int8(1 << bit) for bit, part in enumerate(parts)], axis=0),
        "transfer_fit": phrases.transfer_fit(of["transfer"], gpu),
        "is_sync": (of["pool"] > 0) & _named(of["name"], strings, lambda name: role_of(name) in SYNCS),
        "gpu_names": gpu_names,
        "has_gpu_column": has_gpu_column,
        "is_copy": _named(take(columns["name"], of["partner"]), strings, is_copy_name),
        "slowness": of["slowness"],
        "has_source": of["source"] != NULL,
        "has_host_code": of["before"] > 0,
    }
    return forms_of(_Case, choices, lambda case: list(_blocks(case, facts)))


def _named(names: Ids, strings: Sequence[str], is_wanted: Callable[[str], bool]) -> Mask:
    return is_among(names, [name for name in distinct(names).tolist() if name != NULL and is_wanted(strings[name])])


def _blocks(case: _Case, facts: Sequence[object]) -> Iterator[Block]:
    yield text_block(f"{label_slot('name')}: {time_slot('length')}", "title")
    if case.slowness != NULL and isinstance(slow := facts[case.slowness], SlowLaunch):
        yield text_block(phrases.slow_launch(slow), "warning" if slow.is_slower else "")
        if slow.verdict:
            yield advice_block(slow.verdict, "slow-launch")
    rows = [(label, time_slot(value), share_slot(value, "length")) for label, value in _parts(case)]
    yield table_block(rows, "<>>")
    if case.reason != NULL:
        yield text_block(phrases.why_it_waits(WAIT_REASONS[case.reason], case.is_inferred))
    if case.is_polling and case.waits:
        yield text_block("It ends a polling loop, whose queries together spent this time:")
        yield table_block([(label, time_slot(value)) for label, value in _named_waits(case.waits)], "<>")
    if _has_part(case, "pool"):
        yield text_block(phrases.POOL_RELEASE)
    yield text_block(phrases.what_to_quote(_quote(case)))
    if case.has_source:
        yield text_block("Called from {source:text}.")
    if case.has_host_code:
        yield text_block(phrases.host_code_before(time_slot("before")), "heading")


def _has_part(case: _Case, name: str) -> bool:
    return bool(case.own_parts >> _OWN_PARTS.index(name) & 1)


def _parts(case: _Case) -> Iterator[tuple[str, str]]:
    """Yield a label and a value for each thing that the call spent time on."""
    if case.reason == _POLLING:
        yield phrases.waiting_for(phrases.EARLIER_WORK), "waiting"
    elif not case.is_polling:
        yield from _named_waits(case.waits)
        if case.has_unnamed_wait:
            yield phrases.unnamed_wait(case.waits > 0), "waiting-waits.time"
    values = (*_OWN_PARTS, "-".join(["length", "waiting", *_OWN_PARTS]))
    labels = phrases.own_part_labels(case.transfer_fit, case.is_sync)
    yield from (part for bit, part in enumerate(zip(labels, values, strict=True)) if case.own_parts >> bit & 1)


def _named_waits(count: int) -> Iterator[tuple[str, str]]:
    shown = [f"waits.{place}" for place in range(min(count, NAMES_SHOWN))]
    for wait in shown:
        yield phrases.waiting_for(label_slot(f"{wait}.name")), f"{wait}.time"
    if count > NAMES_SHOWN:
        rest = "-".join(f"{wait}.time" for wait in ["waits", *shown])
        yield phrases.waiting_for(counted(count - NAMES_SHOWN, "other")), rest


def _quote(case: _Case) -> phrases.Quote:
    gpu_time = time_slot("gpu" if case.has_gpu_column else "partner.length")
    return phrases.Quote(
        own_cost=time_slot(_OVERHEAD),
        gpu_time=gpu_time if case.gpu_names else None,
        work=label_slot("partner.name") if case.gpu_names == 1 else None,
        is_copy=case.is_copy,
        wait=time_slot("waiting") if case.reason == _POLLING or (case.waits and not case.is_polling) else None,
        awaited=label_slot("waits.0.name") if case.waits == 1 and not case.is_polling else phrases.EARLIER_WORK,
        has_transfer=_has_part(case, "transfer"),
        returns_early=case.transfer_fit < 0,
    )

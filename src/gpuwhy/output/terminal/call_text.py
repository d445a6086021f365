"""The explanation of API calls, as text."""

from collections.abc import Sequence

from gpuwhy.answers.explain.call import CallExplanation
from gpuwhy.answers.host.summary import HostFunction
from gpuwhy.output.terminal import call_phrases as phrases
from gpuwhy.output.terminal.activity_text import NAMES_SHOWN, labelled_times, sample_note, show_activity
from gpuwhy.output.terminal.host_text import show_functions
from gpuwhy.output.terminal.screen import Screen
from gpuwhy.platforms.kernel_names import short_name
from gpuwhy.platforms.roles import SYNCS, role_of
from gpuwhy.support.units import counted, duration, percent
from gpuwhy.trace.activity_names import is_copy_name


def show_call(screen: Screen, call: CallExplanation) -> None:
    each = f", {duration(call.total_ns / call.calls)} each" if call.calls > 1 else ""
    screen.paragraph(f"{call.name}: {counted(call.calls, 'call')}, {duration(call.total_ns)}{each}", style="bold")
    screen.table([(label, duration(ns), percent(ns, call.total_ns)) for label, ns in _parts_of(call)], "<>>")
    screen.line()
    if slow := call.slow_launch:
        screen.paragraph(phrases.slow_launch(slow))
        if slow.verdict:
            screen.paragraph(slow.verdict)
    if call.wait_reason:
        screen.paragraph(phrases.why_it_waits(call.wait_reason, call.inferred))
    if call.pool_ns:
        screen.paragraph(phrases.POOL_RELEASE)
    screen.paragraph(phrases.what_to_quote(_quote(call)))
    if call.sources:
        screen.heading("Called from" + sample_note(call.sources, call.calls))
        rows = [(site.place, counted(site.calls, "call"), duration(site.ns)) for site in call.sources[:NAMES_SHOWN]]
        screen.table(rows, "<>>")
    _show_host_before(screen, call)
    if call.launch_verdict:
        _show_launch_groups(screen, call)
        screen.paragraph(call.launch_verdict, "  ")
    if call.launched:
        screen.line()
        show_activity(screen, call.launched)


def notable_functions(functions: Sequence[HostFunction], before_ns: int) -> list[HostFunction]:
    """Choose the functions to show of the host code before a call."""
    return [function for function in functions if function.ns >= phrases.NOTABLE_HOST_CODE * before_ns][:NAMES_SHOWN]


def _show_host_before(screen: Screen, call: CallExplanation) -> None:
    """Show the host code that leads up to the calls, unless it is slight beside them."""
    before_ns = call.host_before_ns
    if not before_ns or before_ns < phrases.NOTABLE_HOST_CODE * call.total_ns:
        return
    if call.calls == 1 or call.host_before:
        screen.heading(phrases.host_code_before(duration(before_ns / call.calls), is_repeated=call.calls > 1))
        show_functions(screen, notable_functions(call.host_before, before_ns), call.calls, before_ns)


def _parts_of(call: CallExplanation) -> list[tuple[str, int]]:
    """Return a label and a time for each thing that the calls spent time on."""
    parts = [(phrases.waiting_for(name), ns) for name, ns in labelled_times(call.waited_for)]
    unnamed_wait = call.waiting_ns - sum(item.ns for item in call.waited_for)
    if unnamed_wait > phrases.NOTABLE_UNNAMED_WAIT * call.total_ns:
        parts.append((phrases.unnamed_wait(bool(call.waited_for)), unnamed_wait))
    known = (call.startup_ns, call.tracing_ns, call.pool_ns, call.unexplained_ns)
    labels = phrases.own_part_labels(_transfer_fit(call), is_sync=role_of(call.name) in SYNCS)
    parts += zip(labels, (call.transfer_ns, *known, call.overhead_ns - sum(known)), strict=True)
    return [(label, ns) for label, ns in parts if ns > 0]


def _transfer_fit(call: CallExplanation) -> int:
    return int(phrases.transfer_fit(call.transfer_ns, call.gpu_ns))


def _show_launch_groups(screen: Screen, call: CallExplanation) -> None:
    screen.heading("Launches by what came just before")
    rows = [("after", "count", "typical", "with nothing before")]
    for group in call.launch_groups[:NAMES_SHOWN]:
        rows.append((group.after, f"{group.count:,}", duration(group.typical_ns), duration(group.usual_ns)))
    screen.table(rows, "<>>>", has_header=True)


def _quote(call: CallExplanation) -> phrases.Quote:
    work = short_name(call.gpu_work[0].name) if len(call.gpu_work) == 1 else None
    awaited = short_name(call.waited_for[0].name) if len(call.waited_for) == 1 else phrases.EARLIER_WORK
    if call.waiting_calls < call.calls and call.wait_reason != "polling":
        awaited += f" (only {call.waiting_calls:,} waited)"
    return phrases.Quote(
        own_cost=duration(call.typical_overhead_ns),
        gpu_time=duration(call.gpu_ns / call.calls if work else call.gpu_ns) if call.gpu_work else None,
        work=work,
        is_copy=is_copy_name(work or ""),
        wait=duration(call.waiting_ns / call.waiting_calls) if call.waited_for else None,
        awaited=awaited,
        has_transfer=call.transfer_ns > 0,
        returns_early=call.calls == 1 and _transfer_fit(call) < 0,
        is_repeated=call.calls > 1,
    )

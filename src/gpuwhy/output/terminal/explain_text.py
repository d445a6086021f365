"""Explanations of calls and activities."""

from gpuwhy.answers.common import CallSite, NamedTime
from gpuwhy.answers.explain.activity import ActivityExplanation, Hold
from gpuwhy.answers.explain.call import CallExplanation
from gpuwhy.answers.summary_log import SummaryExplanation
from gpuwhy.output.terminal.scan_text import copies_phrase
from gpuwhy.output.terminal.screen import Screen, command
from gpuwhy.output.terminal.summary_text import show_summary_explanation
from gpuwhy.platforms.names import bare_kernel, short_name
from gpuwhy.support.units import counted, duration, listed, percent, size

_NAMES_SHOWN = 4
WHY_IT_WAITS = {
    "blocking_copy": "A plain copy first waits for the work queued before it.",
    "pageable_copy": "An async copy of pageable memory still waits for the work queued before it.",
    "device_sync": "It waits for every stream of the device.",
    "stream_sync": "It waits for the work queued in its stream.",
    "event_sync": "It waits for the work queued before its event was recorded.",
    "polling": "These queries poll until the work is done.",
    "free": "Freeing memory first waits for the whole device.",
    "teardown": "Unloading or destroying first waits for the whole device.",
    "queue_full": "The launch queue was full, so it waited for the GPU to make room.",
}
HELD_BY = {
    "host": "the host, which had not launched it yet",
    "stream": "its stream, behind {}",
    "event": "an event, behind {}",
    "default_stream": "the legacy default stream, behind {}",
    "host_function": "a host function in its stream",
    "graph": "its graph, behind {}",
    "copy_engine": "a busy copy engine, behind {}",
    "multiprocessors": "a full device, behind {}",
    "unknown": "something that the trace does not show",
}


def show_explanation(
    screen: Screen,
    result: CallExplanation | ActivityExplanation | SummaryExplanation,
    file: str,
    range_name: str | None,
) -> None:
    if isinstance(result, SummaryExplanation):
        show_summary_explanation(screen, result)
        subject = None
    elif isinstance(result, ActivityExplanation):
        _activity(screen, result)
        subject = result.most_delayed
    else:
        _call(screen, result)
        if result.launched:
            screen.line()
            _activity(screen, result.launched)
        behind = [hold.behind for hold in result.launched.held_by if hold.behind] if result.launched else []
        names = [item.name for item in result.waited_for[:1]] or behind
        subject = bare_kernel(names[0]) if names else result.longest if result.calls > 1 else None
    if subject:
        screen.next(command("explain", file, range_name, subject))


def _by_name(items: tuple[NamedTime, ...], prefix: str) -> list[tuple[str, int]]:
    rows = [(f"{prefix}{short_name(item.name, 60)}", item.ns) for item in items[:_NAMES_SHOWN]]
    rest = items[_NAMES_SHOWN:]
    return rows + [(f"{prefix}{counted(len(rest), 'other')}", sum(item.ns for item in rest))] * bool(rest)


def _call(screen: Screen, call: CallExplanation) -> None:
    each = f", {duration(call.total_ns / call.calls)} each" if call.calls > 1 else ""
    screen.paragraph(f"{call.name}: {counted(call.calls, 'call')}, {duration(call.total_ns)}{each}", style="bold")
    between = call.waiting_ns - sum(item.ns for item in call.waited_for)
    parts = [
        *_by_name(call.waited_for, "waiting for "),
        (
            "waiting between those" if call.waited_for else "waiting for other threads",
            between if 200 * between > call.total_ns else 0,
        ),
        ("its own transfer", call.transfer_ns),
        ("start-up", call.startup_ns),
        ("the tracer's stalls", call.tracing_ns),
        ("unexplained", call.unexplained_ns),
        ("overhead", call.overhead_ns - call.startup_ns - call.tracing_ns - call.unexplained_ns),
    ]
    screen.table([(name, duration(time), percent(time, call.total_ns)) for name, time in parts if time > 0], "<>>")
    screen.line()
    if call.wait_reason:
        screen.paragraph(WHY_IT_WAITS[call.wait_reason] + " (Inferred from the timestamps.)" * call.inferred)
    screen.paragraph(_what_to_quote(call))
    if call.sources:
        screen.heading("Called from" + _sampled(call.sources, call.calls))
        screen.table([(s.place, counted(s.calls, "call"), duration(s.ns)) for s in call.sources[:_NAMES_SHOWN]], "<>>")
    if call.launch_verdict:
        screen.heading("Launches by what came just before")
        rows = [(g.after, f"{g.count:,}", duration(g.typical_ns), duration(g.usual_ns)) for g in call.launch_groups]
        screen.table(
            [("after", "count", "typical", "with nothing before"), *rows[:_NAMES_SHOWN]], "<>>>", has_header=True
        )
        screen.paragraph(call.launch_verdict, "  ")


def _sampled(sources: tuple[CallSite, ...], calls: int) -> str:
    seen = sum(source.calls for source in sources)
    return f" (in a sample of {seen:,})" if seen < calls else ""


def _what_to_quote(call: CallExplanation) -> str:
    quotes = []
    # The average of different kernels would be no kernel's time.
    if len(call.gpu_work) == 1:
        name = short_name(call.gpu_work[0].name)
        what = "the transfer" if name.startswith("memcpy") else f"the GPU time of {name}"
        quotes.append(f"{duration(call.gpu_ns / call.calls)} as {what}")
    if call.waited_for:
        what = short_name(call.waited_for[0].name) if len(call.waited_for) == 1 else "earlier work"
        some = call.waiting_calls < call.calls and call.wait_reason != "polling"
        only = f" (only {call.waiting_calls:,} waited)" if some else ""
        quotes.append(f"{duration(call.waiting_ns / call.waiting_calls)} as the wait for {what}{only}")
    quotes.append(f"{duration(call.typical_overhead_ns)} as {'a typical' if call.calls > 1 else 'the'} call's own cost")
    text = f"{'Each time, quote' if call.calls > 1 else 'Quote'} {listed(quotes)}."
    if len(call.gpu_work) > 1:
        text += f" What it launched took {duration(call.gpu_ns)} on the GPU in all."
    if call.waited_for or call.transfer_ns:
        return f"{text} The call's time includes GPU time, so never add the two."
    return f"{text} The call does not wait for that work." if call.gpu_work else text


def _held_row(hold: Hold) -> tuple[str, str, str]:
    cause = HELD_BY[hold.cause].format(short_name(hold.behind or "")) + " (inferred)" * (
        hold.inferred and hold.cause != "unknown"
    )
    delay = f"started {duration(hold.ns / hold.count)} after the call began" if hold.ns else ""
    if 10 * hold.unexplained_ns > hold.ns > 0:
        delay += f", {duration(hold.unexplained_ns / hold.count)} of it unexplained"
    return f"{hold.count:,} ×", cause, delay


def _activity(screen: Screen, work: ActivityExplanation) -> None:
    name = short_name(work.name, 70) if len(work.matched) < 2 else f"{len(work.matched)} matching names"
    place = "on the host" if work.kind == "host_function" else "on the GPU"
    streams = f"stream {work.streams[0]}" if len(work.streams) == 1 else f"{len(work.streams)} streams"
    screen.paragraph(
        f"{name}: {counted(work.count, 'run')} in {streams}, {duration(work.total_ns)} {place}", style="bold"
    )
    if len(work.matched) > 1:
        screen.table([(label, duration(time)) for label, time in _by_name(work.matched, "")], "<>")
    facts = []
    if work.count > 1:
        facts.append(f"Typically {duration(work.median_ns)}, from {duration(work.min_ns)} to {duration(work.max_ns)}.")
    if work.inferred:
        facts.append("The file has no record of when it ran: these are the gaps that it left in its stream.")
    if work.bytes is not None and work.total_ns:
        amount = size(work.bytes / work.count) + " each" * (work.count > 1)
        slowed = "; pinned memory would be faster" * (work.pageable and work.bytes > 1e6 * work.count)
        facts.append(f"{amount} at {work.bytes / work.total_ns:.3g} GB/s{slowed}.")
    if work.device_share:
        facts.append(f"Its grid fills {percent(work.device_share, 1)} of the device.")
    if work.critical_ns:
        stopping = ", with the stream's stopping and starting" if work.kind == "host_function" else ""
        share = percent(work.critical_ns, work.wall_ns)
        facts.append(f"{duration(work.critical_ns)} is on the critical path{stopping}: {share} of the wall time.")
    else:
        facts.append("It is not on the critical path, so a faster one would gain nothing.")
    if work.sources:
        places = listed([source.place for source in work.sources[:_NAMES_SHOWN]])
        facts.append(f"Launched from {places}{_sampled(work.sources, work.count)}.")
    screen.paragraph(" ".join(facts), "  ")
    for code in work.code[:_NAMES_SHOWN]:
        which = f" in {short_name(code.name)}" * (len(work.matched) > 1) + f", variant {code.variant}" * bool(
            code.variant
        )
        screen.paragraph(
            f"Async copy{which}: {copies_phrase(code)}{f' ({code.explanation})' * bool(code.explanation)}.", "  "
        )
    screen.heading("What held its start back")
    screen.table([_held_row(hold) for hold in work.held_by], "><<")

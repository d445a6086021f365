from typing import Annotated

import typer

from gpuwhy.cli.shared import AsJson, RangeName, TraceFile, present


def report(
    trace: TraceFile,
    range_name: RangeName = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every finding and table row in full.")] = False,
    as_json: AsJson = False,
) -> None:
    """Where the time went, what to fix, and what each fix saves."""
    from gpuwhy import api
    from gpuwhy.output.report_text import show_report

    result = api.report(api.load(trace), range=range_name)
    present(result, as_json, lambda page: show_report(page, result, trace, everything))

"""Arguments and output that the verbs share."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from gpuwhy.output.page import Page

TraceFile = Annotated[
    str, typer.Argument(metavar="TRACE", help="A .gpuwhy file, an nsys SQLite export or a PyTorch trace.")
]
RangeName = Annotated[
    str | None, typer.Option("--range", metavar="NAME", help="Only the instances of this NVTX range or annotation.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def warn(message: str) -> None:
    from gpuwhy.output.page import printable

    print(f"gpuwhy: {printable(message)}", file=sys.stderr)


def present(result: object, as_json: bool, show: Callable[["Page"], None], to_stderr: bool = False) -> None:
    from gpuwhy.output.json_text import to_json
    from gpuwhy.output.page import Page

    if as_json:
        print(to_json(result), flush=True)
        return
    page = Page(sys.stderr if to_stderr else sys.stdout)
    show(page)
    page.show()

from collections.abc import Sequence

from gpuwhy.answers.common import Damage
from gpuwhy.output.terminal.screen import Page


def show_quality(page: Page, quality: Sequence[Damage]) -> None:
    if quality:
        page.heading("Trace quality")
    for damage in quality:
        count = "" if damage.kind in ("cut-off", "no-api-calls") else f" ({damage.count:,})"
        page.paragraph(f"{damage.meaning}{count}.", "  ", "yellow")

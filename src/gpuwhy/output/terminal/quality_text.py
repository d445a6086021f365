from collections.abc import Sequence

from gpuwhy.answers.common import Damage
from gpuwhy.output.terminal.screen import Screen


def show_quality(screen: Screen, quality: Sequence[Damage]) -> None:
    if quality:
        screen.heading("Trace quality")
    for damage in quality:
        count = "" if damage.kind in ("cut-off", "no-api-calls") else f" ({damage.count:,})"
        screen.paragraph(f"{damage.meaning}{count}.", "  ", "yellow")

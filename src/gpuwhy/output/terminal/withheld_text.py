"""The lines that say which figures a result leaves out."""

from gpuwhy.answers.result import Result
from gpuwhy.output.terminal.screen import Screen


def withheld_sentences(result: Result) -> list[str]:
    return [f"{one.figure} is withheld, since {one.reason}. This is a bug in gpuwhy." for one in result.withheld]


def show_withheld(screen: Screen, result: Result) -> None:
    for sentence in withheld_sentences(result):
        screen.paragraph(sentence, style="yellow")

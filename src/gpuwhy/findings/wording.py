"""The sentences of a finding, which are made last and only from its facts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from gpuwhy.support.units import counted


@dataclass(frozen=True)
class Advice:
    """This says what to change, with a line of code from before the change and one from after."""

    text: str
    before: str
    after: str


@dataclass(frozen=True, kw_only=True)
class Wording:
    """This is what a finding says. Its advice is for plain CUDA; a module in `advice` can have better for a library."""

    title: str
    evidence: str
    assumption: str  # This completes "Assumes ...".
    advice: Advice
    advice_topic: str | None = None  # A library's advice is looked up under this, or else under the kind's name.


@dataclass(frozen=True)
class Repeats:
    """A scope has this many instances, each of which is a step or a pass."""

    instances: int
    unit: str

    def often(self, count: int, noun: str, plural: str = "") -> str:
        """Word a count, as in "10 copies a step"."""
        if self.instances == 1 or count < self.instances:
            return counted(count, noun, plural)
        return f"{counted(round(count / self.instances), noun, plural)} a {self.unit}"


@dataclass(frozen=True)
class Facts(ABC):
    """The numbers behind a finding. Each field is a key of its `facts` in the JSON, so add, never rename."""

    @abstractmethod
    def wording(self, repeats: Repeats) -> Wording: ...

"""The sentences of a finding, which are made last and only from its facts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from gpuwhy.support.units import counted


@dataclass(frozen=True)
class Advice:
    """A piece of advice says what to change, with a line of code from before the change and one from after."""

    text: str
    before: str
    after: str


@dataclass(frozen=True, kw_only=True)
class Wording:
    """A wording is what a finding says. Its advice is for plain CUDA, and `advice` can have better for a library."""

    title: str
    evidence: str
    assumption: str  # This completes "Assumes ...".
    advice: Advice
    advice_topic: str | None = None  # A library's advice is looked up under this, or else under the kind's name.


@dataclass(frozen=True)
class Repeats:
    """The repeats of a scope are its `instances`. The `unit` is the word for one, "step" or "pass"."""

    instances: int
    unit: str

    def often(self, count: int, noun: str, plural: str = "") -> str:
        """Word a count, as in "10 copies a step"."""
        if self.instances == 1 or count < self.instances:
            return counted(count, noun, plural)
        return f"{counted(round(count / self.instances), noun, plural)} a {self.unit}"


@dataclass(frozen=True)
class Facts(ABC):
    """Facts are the numbers behind a finding. Each field is a key of `facts` in the JSON, so never rename one."""

    @abstractmethod
    def wording(self, repeats: Repeats) -> Wording: ...

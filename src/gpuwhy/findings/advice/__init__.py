"""Advice in the terms of a library, with one module for each. A kind's own advice is for plain CUDA."""

from gpuwhy.findings.advice import cupy, torch
from gpuwhy.findings.wording import Advice
from gpuwhy.platforms.software import CUPY, TORCH, Software

_BY_LIBRARY = {TORCH: torch.ADVICE, CUPY: cupy.ADVICE}


def advice_for(topic: str, software: Software) -> Advice | None:
    """Return the advice of the program's first library on a topic, which is mostly the name of a kind."""
    return _BY_LIBRARY[software.libraries[0]].get(topic) if software.libraries else None

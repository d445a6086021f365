"""The JSON cutter alone, on far more damaged inputs than whole traces allow. The sanitized run checks its reads."""

import random

import pytest

from gpuwhy import _core

SOUND = rb"""{"ts": 12.5e1, "name": "a \"b\" \u00e9 C:\\", "args": {"dims": [[1, -2], []], "on": true}},
  {"dur": "7.25", "name": "", "args": null}, ["x", {}]]"""
PIECES = [b"", b"\\u", b'\\"', b"1e999", b"9" * 25, b"[[[[", *(bytes([byte]) for byte in b'"\\{}[]:,\n-.e\0\xff')]
MAX_DEPTH = 5


def damaged(rng):
    text = SOUND
    for _ in range(rng.randint(1, 6)):
        place = rng.randrange(len(text))
        text = text[:place] + rng.choice(PIECES) + text[place + rng.randrange(3) :]
    return text[: rng.randrange(2 * len(text))]


@pytest.mark.parametrize("seed", range(4))
def test_any_damage_gives_whole_elements_or_none(seed):
    rng = random.Random(seed)
    outcomes = set()
    for _ in range(5000):
        text = damaged(rng)
        batch, ends, consumed, repaired, closed, too_deep = _core.cut_json_elements(text, ["ts", "dur"], MAX_DEPTH)
        bounds = [0, *ends.tolist()]
        elements = [batch[start + 1 : end] for start, end in zip(bounds, ends, strict=False)]
        assert batch == b"[" + b",".join(elements) + b"]"
        assert all(element[0] in b"{[" and element[-1] in b"}]" for element in elements)
        assert consumed <= len(text)
        assert repaired <= len(elements)
        outcomes.add("closed" if closed else "too deep" if too_deep else "cut off")
    assert outcomes == {"closed", "too deep", "cut off"}

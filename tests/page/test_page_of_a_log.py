"""The page of a log of totals, which has no timeline."""

from pathlib import Path

import pytest

import gpuwhy

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", ["managed.log", "nvprof.log", "key_averages.txt"])
def test_the_page_of_a_log_fits_a_phone_and_has_every_word_of_the_report(tab, cli, tmp_path, name):
    assert cli("html", EXAMPLES / name, "-o", "page.html").returncode == 0
    tab.set_viewport_size({"width": 400, "height": 800})
    tab.goto((tmp_path / "page.html").as_uri())
    tab.wait_for_function("() => innerWidth === 400")
    assert tab.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    assert "width=device-width" in tab.locator("meta[name=viewport]").get_attribute("content")
    text = str(gpuwhy.report(gpuwhy.load(EXAMPLES / name)))
    assert tab.locator("body").inner_text().split() == text.split()
    rows = [row for box in tab.locator("pre").all_inner_texts() for row in box.splitlines()]
    assert rows and set(rows) <= set(text.splitlines())

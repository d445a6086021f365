"""The size of a million events' page, how soon it is usable, and how long a frame takes. Needs Chromium."""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from generated import FIXTURES, records_in, repeated
from measuring import cost_of
from playwright.sync_api import sync_playwright

EVENTS = 1_000_000
READY = """async () => {
  window.viewer = (await import("gpuwhy/main.js")).viewer;
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  return performance.now();
}"""
# Reading a pixel back makes the browser finish the drawing.
FRAMES = """async (critical) => {
  await viewer.change({ critical });
  const [first, last] = viewer.model.content.timeline.span, zooms = [];
  for (let length = last - first; length > 1000; length /= 2) {
    const times = [];
    for (let step = 1; step < 10; step++) {
      await new Promise(requestAnimationFrame);
      const from = first + (last - first - length) * step / 10, began = performance.now();
      viewer.show(from, from + length);
      cancelAnimationFrame(viewer.frame);
      viewer.draw();
      viewer.timeline.canvas.getContext("2d").getImageData(0, 0, 1, 1);
      times.push(performance.now() - began);
    }
    zooms.push(times);
  }
  return zooms;
}"""

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    saved, page = Path(folder, "long.gpuwhy"), Path(folder, "long.html")
    for source in ("feed.pageable.json.gz", "pipeline.one_stream.sqlite.gz"):
        (trace := repeated(EVENTS, FIXTURES / source)).save(saved)
        seconds, _ = cost_of(sys.executable, "-m", "gpuwhy", "html", saved, "-o", page)
        tab = browser.new_context(viewport={"width": 1366, "height": 800}, offline=True).new_page()
        tab.goto(page.as_uri())
        ready, zooms = tab.evaluate(READY), tab.evaluate(FRAMES, False) + tab.evaluate(FRAMES, True)
        frames = sorted(time for times in zooms for time in times)
        print(
            f"{source} repeated to {records_in(trace):,} events: written in {seconds:.1f} s, "
            f"{page.stat().st_size / 1e6:.1f} MB, usable in {ready / 1000:.2f} s; a frame takes "
            f"{max(map(statistics.median, zooms)):.1f} ms at the slowest zoom, and "
            f"{sum(time > 16 for time in frames)} of {len(frames)} take over 16 ms (longest {frames[-1]:.1f} ms)"
        )
        tab.close()

"""Times what a visitor does in the studio, by the browser's own clock."""

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# Notes when the page first asks for a result, and when it then shows one.
STOPWATCH = """() => {
    const result = document.querySelector("#result [data-state]");
    window.times = {};
    document.addEventListener("wish", () => times.asked ??= performance.now());
    new MutationObserver(() => times[result.dataset.state] ??= performance.now())
        .observe(result, {attributeFilter: ["data-state"]});
}"""
DIALS = ("Strength", "Keep the photo's tones", "Brush size")  # only the first keeps the strokes
SETTLED = "document.querySelector('#result [data-state=done]') && !document.querySelector('#styles .waiting')"


def timed(page: Any, action: Callable[[], object], *, whole: bool = True) -> tuple[float, float]:
    """The seconds to the first picture, and to the download if that is waited for."""
    page.evaluate("window.times = {}")
    action()
    page.wait_for_function("times.done" if whole else "times.done || times.preview", polling=100, timeout=0)
    times = page.evaluate("times")
    first = times.get("preview") or times["done"]
    return (first - times["asked"]) / 1000, (times.get("done", first) - times["asked"]) / 1000


def page_times(page: Any, photo: Path) -> dict[str, float]:
    """A dial is changed while the last full size is still being painted. A drop counts from the end of its upload."""
    page.wait_for_function(SETTLED, polling=500, timeout=0)
    page.evaluate(STOPWATCH)
    shown, saved = timed(page, partial(page.locator("#photo input").set_input_files, photo))
    rows = {"a dropped photo shows": shown, "its download is ready": saved}
    for style in ("Your painting", "starry"):
        page.locator("#styles").get_by_title(style).click()
        page.wait_for_timeout(200)
        page.wait_for_function(SETTLED, polling=500, timeout=0)
        for label in DIALS:
            dial = page.get_by_label(f"number input for {label}")
            changes = [timed(page, partial(dial.fill, f"0.{tenths}"), whole=False)[0] for tenths in range(5, 10)]
            rows[f"{style}: {label}"] = statistics.median(changes)
        timed(page, partial(dial.fill, "1"), whole=False)  # the usual brush, for the next style
    return rows

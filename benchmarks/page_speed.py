"""Times what a visitor does in the studio, by the browser's own clock."""

import math
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

# Notes when the page first asks for a result, and when it then shows one.
STOPWATCH = """() => {
    const result = document.querySelector("#result [data-state]");
    window.times = {};
    document.addEventListener("wish", () => times.asked ??= performance.now());
    new MutationObserver(() => times[result.dataset.state] ??= performance.now())
        .observe(result, {attributeFilter: ["data-state"]});
}"""
DIALS = ("Strength", "Keep the photo's tones", "Brush size")  # the last needs new strokes
SETTLED = "document.querySelector('#result [data-state=done]') && !document.querySelector('#styles .waiting')"


class Seconds(NamedTuple):
    first: float  # to the first picture, which may have only its middle in a fine brush
    whole: float
    download: float  # not a number, unless it is waited for


def timed(page: Any, action: Callable[[], object], *, download: bool = False) -> Seconds:
    page.evaluate("window.times = {}")
    action()
    page.wait_for_function("times.done" if download else "times.done || times.preview", polling=100, timeout=0)
    times = page.evaluate("times")
    seconds = {state: (moment - times["asked"]) / 1000 for state, moment in times.items()}
    whole = seconds.get("preview") or seconds["done"]
    return Seconds(seconds.get("middle", whole), whole, seconds.get("done", math.nan))


def page_times(page: Any, photo: Path) -> dict[str, float]:
    """A dial is changed while the last full size is still being painted. A drop counts from the end of its upload."""
    page.wait_for_function(SETTLED, polling=500, timeout=0)
    page.evaluate(STOPWATCH)
    dropped = timed(page, partial(page.locator("#photo input").set_input_files, photo), download=True)
    rows = {"a dropped photo shows": dropped.whole, "its download is ready": dropped.download}
    for style in ("Your painting", "starry"):
        page.locator("#styles").get_by_title(style).click()
        page.wait_for_timeout(200)
        page.wait_for_function(SETTLED, polling=500, timeout=0)
        for label in DIALS:
            dial = page.get_by_label(f"number input for {label}")
            changes = [timed(page, partial(dial.fill, f"0.{tenths}")) for tenths in range(5, 10)]
            rows[f"{style}: {label}"] = statistics.median(change.first for change in changes)
        rows[f"{style}: {label}, the slowest"] = max(change.first for change in changes)
        rows[f"{style}: {label}, the whole picture"] = statistics.median(change.whole for change in changes)
        timed(page, partial(dial.fill, "1"))  # the usual brush, for the next style
    return rows

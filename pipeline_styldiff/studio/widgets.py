"""The parts of the page that Gradio lacks. Each is some fixed HTML with a script from `web/`.

Gradio runs a template as code, so nothing that a visitor typed goes into one. The scripts show it as text.
What changes in steps is sent as JSON text: Gradio alters a list or a dict in place, and then sees no change in it.
"""

import json
from pathlib import Path
from typing import Any

import gradio as gr

from ..declaring import declared
from .served import LARGEST_UPLOAD, file_for_the_screen

WEB = Path(__file__).parent / "web"
TILE_SIDE = 224


def widget(kind: str, name: str, value: Any, **properties: Any) -> gr.HTML:
    template, script = ((WEB / f"{kind}.{suffix}").read_text(encoding="utf-8") for suffix in ("html", "js"))
    look = {"elem_id": name, "elem_classes": kind, "apply_default_css": False, "min_width": 120}
    return gr.HTML(value, html_template=template, js_on_load=script, **look, **properties)


def drop_zone(name: str, title: str, examples: dict[str, Path] | None = None) -> gr.HTML:
    """Its value names one picture, as `served.file_of` reads it. Without examples, it is a list of several files."""
    offered = [{"key": key, "picture": file_for_the_screen(file, 96)} for key, file in (examples or {}).items()]
    value = next(iter(examples)) if examples else []
    return widget("drop", name, value, title=title, examples=offered, largest=LARGEST_UPLOAD, picture="")


def picker(name: str, first: str, title: str) -> gr.HTML:
    """Its value is the `key` of one of its `tiles`, which also have a `name`, and may have a `picture` and a `note`."""
    return widget("picker", name, first, tiles=json.dumps([{"key": first, "name": title}]))


def with_tiles(tiles: list[dict[str, str]]) -> Any:
    return gr.update(tiles=json.dumps(tiles))


def slider(kind: type, name: str, label: str, step: float, value: float | None = None) -> gr.Slider:
    """For one of the options that `kind` declares."""
    field = declared(kind)[name]
    start = field.default if value is None else value
    return gr.Slider(*field.metadata["limits"], start, step=step, label=label, elem_id=name)


def when(
    triggers: list[Any],
    work: Any,
    inputs: list[Any],
    outputs: list[Any],
    *,
    announce: bool = False,
    progress: bool = False,
) -> Any:
    """An event that is never held back behind an earlier one.

    `work` gets the moment at which the page asked, and then its inputs, unchecked: a number that is half typed is
    out of range, for which Gradio would print a traceback. With `announce`, the page is told at once.
    """
    tell = "document.dispatchEvent(new CustomEvent('wish', {detail: moment}));" if announce else ""
    script = f"""(_, ...values) => {{
        const moment = window.lastMoment = Math.max(Date.now(), (window.lastMoment ?? 0) + 1);
        {tell}
        return [moment, ...values];
    }}"""
    settings = {
        "trigger_mode": "multiple",
        "concurrency_limit": None,
        "show_progress": "full" if progress else "hidden",
    }
    return gr.on(triggers, work, [gr.Number(visible=False), *inputs], outputs, js=script, preprocess=False, **settings)

"""The tab that trains styles, and keeps them and their runs."""

import contextlib
import html
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from ..imaging.controls import working_size
from ..training.options import TrainingOptions
from ..training.presets import PRESETS, default_preset
from . import sharing
from .controls import INSTANT, NO_BLEND
from .errors import plainly
from .figures import figure, figures, paragraph
from .paint_tab import PaintTab
from .served import address_of, file_for_the_screen, file_of, picture_in
from .shelf import Entry, checked_name, known_or_new
from .trainer import PAINTING_FILE, Status, Trainer, latest_preview
from .widgets import TILE_SIDE, picker, slider, with_tiles
from .workshop import Look, Source

NEW, MOST_STEPS = "new", 6000
SAVE = """address => { Object.assign(document.createElement("a"), {href: address, download: ""}).click() }"""
CONFIRM = """(visitor, key, ...rest) =>
    [visitor, confirm("Delete this style and its folder for good?") ? key : null, ...rest]"""


class StylesTab:
    """An action only changes the folders. One event then shows them as they are."""

    def __init__(self, paint_tab: PaintTab, trainer: Trainer) -> None:
        self.paint_tab, self.shelf, self.trainer = paint_tab, paint_tab.shelf, trainer
        self.workshop = paint_tab.thumbnails.workshop
        self.timer, self.acted = gr.Timer(1, active=False), gr.Number(0, visible=False)
        self.chosen = picker("own", NEW, "New style")
        with gr.Row():
            with gr.Column(scale=3):
                self.card = gr.HTML(elem_id="card")
            with gr.Column(scale=2):
                with gr.Column() as self.for_new:
                    self.add_new()
                self.stop_button = gr.Button("Stop", visible=False)
                self.resume_button = gr.Button("Continue", variant="primary", visible=False)
                with gr.Column(visible=False) as self.for_finished:
                    self.add_sharing()
                with gr.Column(visible=False) as self.for_kept:
                    self.new_name = gr.Textbox(label="New name", max_length=100)
                    with gr.Row():
                        self.rename_button = gr.Button("Rename", min_width=90)
                        self.delete_button = gr.Button("Delete", variant="stop", min_width=90)

    def add_new(self) -> None:
        preset: Any = PRESETS[default_preset(self.workshop.device.type)]
        with gr.Column(visible=self.trainer.allowed):
            self.name = gr.Textbox(label="Name", placeholder="By default, the painting's", max_length=100)
            start = preset.usual_faithfulness
            self.faithfulness = slider(TrainingOptions, "faithfulness", "From bold to faithful", 0.01, start)
            self.steps = gr.Slider(1, MOST_STEPS, preset.max_train_steps, step=1, label="Steps")
            self.start_button = gr.Button("Train", variant="primary")
        with gr.Accordion("Add a style from the Hub", open=not self.trainer.allowed):
            self.source = gr.Textbox(label="Hub id or address", placeholder="user/style", max_length=300)
            self.read_token = gr.Textbox(label="Token, for a private style", type="password")
            self.fetch_button = gr.Button("Add to my styles")

    def add_sharing(self) -> None:
        with gr.Row():
            self.use_button = gr.Button("Paint with it", variant="primary", min_width=90)
            self.pack_button = gr.Button("Download as a zip file", min_width=90)
        self.zip = gr.Textbox(visible=False)
        with gr.Accordion("Share it on the Hub", open=False):
            hint = "Leave it empty to push to the same one again."
            self.repo_id = gr.Textbox(label="Repository", placeholder="user/style", info=hint, max_length=300)
            hint = "" if self.shelf.public else " Leave it empty to use this computer's login."
            self.token = gr.Textbox(label="Token", type="password", info=f"With write access.{hint}")
            self.private = gr.Checkbox(True, label="Private")
            self.replace = gr.Checkbox(label="Replace another style that is there")
            self.push_button = gr.Button("Push to the Hub")

    def connect(self, page: gr.Blocks, tabs: gr.Tabs, tab: gr.Tab) -> None:
        controls, visitor, chosen = self.paint_tab.controls, self.paint_tab.visitor, self.chosen
        parts = [self.for_new, self.stop_button, self.resume_button, self.for_finished, self.for_kept]
        gr.on(
            [self.acted.change, self.timer.tick, chosen.change, tab.select],
            self.show,
            [visitor, chosen, controls.photo, controls.painting],
            [self.paint_tab.shelved, self.timer, chosen, self.card, *parts],
            trigger_mode="always_last",
            concurrency_limit=None,
            show_progress="hidden",
        )

        def act(trigger: Any, action: Callable[..., Any], inputs: list[Any], outputs: Any = None, **more: Any) -> Any:
            event = trigger(plainly()(action), [visitor, *inputs], outputs, show_progress_on=self.card, **more)
            event.then(time.time, None, self.acted, show_progress="hidden")
            return event

        act(page.load, self.arrive, [], [visitor, chosen])
        act(self.start_button.click, self.start, [controls.painting, self.name, self.faithfulness, self.steps], chosen)
        act(self.fetch_button.click, self.fetch, [self.source, self.read_token], chosen)
        act(self.stop_button.click, self.stop, [chosen])
        act(self.resume_button.click, self.resume, [chosen])
        act(self.rename_button.click, self.rename, [chosen, self.new_name], self.new_name)
        pickers = [chosen, controls.style, controls.second]
        act(self.delete_button.click, self.delete, pickers, pickers, js=CONFIRM)
        act(self.push_button.click, self.push, [chosen, self.repo_id, self.token, self.private, self.replace])
        act(self.pack_button.click, self.pack, [chosen], self.zip).success(None, self.zip, js=SAVE)
        self.use_button.click(lambda key: (key, gr.Tabs(selected="paint")), chosen, [controls.style, tabs])
        act(controls.train_button.click, lambda _: (NEW, gr.Tabs(selected="styles")), [], [chosen, tabs])

    def statuses(self, entries: list[Entry]) -> list[Status]:
        return self.trainer.statuses([entry.folder for entry in entries])

    def show(self, request: gr.Request, visitor: str, key: str, photo: str, painting: str) -> list[Any]:
        entries = self.shelf.own(self.shelf.home(visitor, request.username))
        kept = {entry.key: (entry, status) for entry, status in zip(entries, self.statuses(entries), strict=True)}
        tiles = [{"key": NEW, "name": "New style", "picture": shown_painting(None, painting)}]
        for entry, status in kept.values():
            tiles.append({"key": entry.key, "name": entry.name, "note": status.state, "picture": shown_painting(entry)})
        state = kept[key][1].state if key in kept else NEW
        card = self.card_of(*kept[key], photo) if key in kept else self.card_of_new(photo, painting)
        resumable = state in ("stopped", "failed", "crashed") and self.trainer.allowed
        visible = [state == NEW, state == "running", resumable, state == "done", state != NEW]
        return [
            repr([visitor, *((entry.key, entry.name) for entry in entries if entry.finished)]),
            gr.Timer(active=any(status.state == "running" for _, status in kept.values())),
            with_tiles(tiles),
            card,
            *(gr.update(visible=each) for each in visible),
        ]

    def sample(self, photo: str, source: Source, caption: str) -> str:
        with contextlib.suppress(ValueError, OSError):  # the Paint tab says what is wrong with the photo
            size = working_size(picture_in(file := file_of(photo, "photo")).size)
            return figure(self.paint_tab.thumbnails.of(file, Look(source), size), caption)
        return ""

    def card_of_new(self, photo: str, painting: str) -> str:
        if not self.trainer.allowed:
            return paragraph("This studio does not train. Add a style from the Hub.")
        text = "Training learns the painting on the Paint tab. The page may be closed meanwhile."
        with contextlib.suppress(ValueError, OSError):
            instant = self.sample(photo, Source.of_painting(file_of(painting, "painting")), "Its instant style")
            return paragraph(text) + figures([instant])
        return paragraph(text)

    def card_of(self, entry: Entry, status: Status, photo: str) -> str:
        painting, preview, shown = entry.folder / PAINTING_FILE, latest_preview(entry.folder), []
        if painting.exists():
            shown.append(self.sample(photo, Source.of_painting(painting), "The instant style"))
        if status.state == "done":
            shown.append(self.sample(photo, Source.of_style(entry.folder), "The trained style"))
        elif preview:
            shown.append(figure(file_for_the_screen(preview, 1024), "The training so far", wide=True))
        parts = [f"<h3>{html.escape(entry.name)}</h3>", paragraph(status.text, "status"), figures(shown)]
        if pushed := entry.notes.get("pushed_to"):
            parts.append(paragraph(f"It was pushed to {pushed}."))
        if status.state == "done":
            with contextlib.suppress(OSError):
                parts.append(f"<pre>{html.escape(sharing.snippet(entry, self.shelf.public))}</pre>")
        return "".join(parts)

    def owned(self, request: gr.Request, visitor: str, key: str) -> Entry:
        return self.shelf.owned(self.shelf.home(visitor, request.username), key)

    def arrive(self, request: gr.Request, visitor: object) -> tuple[str, str]:
        """A run that is under way is shown first."""
        visitor = known_or_new(visitor)
        entries = self.shelf.own(self.shelf.home(visitor, request.username))
        running = [
            x.key for x, status in zip(entries, self.statuses(entries), strict=True) if status.state == "running"
        ]
        return visitor, running[0] if running else NEW

    def start(self, request: gr.Request, visitor: str, dropped: str, name: str, faithfulness: float, steps: int) -> str:
        file = file_of(dropped, "painting")
        entry = self.shelf.new_entry(self.shelf.home(visitor, request.username), name.strip() or file.stem)
        options = {"name": entry.name, "faithfulness": faithfulness, "max_train_steps": int(steps)}
        self.trainer.start(entry.folder, picture_in(file), **options)
        return entry.key

    def fetch(self, request: gr.Request, visitor: str, source: str, token: str) -> str:
        home = self.shelf.home(visitor, request.username)
        return sharing.fetch(self.shelf, self.workshop, home, source, token.strip()).key

    def stop(self, request: gr.Request, visitor: str, key: str) -> None:
        self.trainer.stop(self.owned(request, visitor, key).folder)

    def resume(self, request: gr.Request, visitor: str, key: str) -> None:
        self.trainer.start(self.owned(request, visitor, key).folder)

    def rename(self, request: gr.Request, visitor: str, key: str, name: str) -> str:
        self.owned(request, visitor, key).note(name=checked_name(name))
        return ""

    def delete(self, request: gr.Request, visitor: str, key: str | None, style: str, second: str) -> list[Any]:
        """Whatever had picked it falls back."""
        if key is None:
            return [gr.skip()] * 3
        entry = self.owned(request, visitor, key)
        self.trainer.stop(entry.folder)
        self.shelf.delete(entry)
        return [NEW, INSTANT if style == key else gr.skip(), NO_BLEND if second == key else gr.skip()]

    def push(
        self, request: gr.Request, visitor: str, key: str, repo_id: str, token: str, private: bool, replace: bool
    ) -> None:
        entry = self.owned(request, visitor, key)
        address = sharing.push(self.shelf, entry, repo_id, token.strip(), private=private, replace=replace)
        gr.Info(html.escape(f"Pushed {entry.name} to {address}"))

    def pack(self, request: gr.Request, visitor: str, key: str) -> str:
        return address_of(sharing.packed(self.owned(request, visitor, key)))


def shown_painting(entry: Entry | None, dropped: str = "") -> str:
    with contextlib.suppress(ValueError, OSError):
        file: Path = entry.folder / PAINTING_FILE if entry else file_of(dropped, "painting")
        return file_for_the_screen(file, TILE_SIDE)
    return ""

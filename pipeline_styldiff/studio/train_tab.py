"""The tab that trains a style, and sends it on."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from ..loading import load_any_pipeline
from ..training.options import TrainingOptions
from ..training.presets import PRESETS, default_preset
from .page import download_path, plainly, slider, uploaded
from .paint_tab import PaintTab
from .shelf import Shelf
from .trainer import Trainer, latest_run

MOST_STEPS = 6000


class TrainTab:
    def __init__(self, shelf: Shelf, visitor: gr.BrowserState, paint_tab: PaintTab) -> None:
        self.shelf, self.visitor, self.paint_tab = shelf, visitor, paint_tab
        self.trainer = Trainer(shelf.training_device)
        preset: Any = PRESETS[default_preset(shelf.device.type)]
        self.timer, self.shown = gr.Timer(1, active=False), gr.State()
        with gr.Row():
            with gr.Column(scale=2):
                self.painting = gr.File(label="Painting", height=130, elem_id="painting")
                self.name = gr.Textbox(label="Name", placeholder="By default, the file's", max_length=100)
                self.faithfulness = slider(
                    TrainingOptions, "faithfulness", "From bold to faithful", 0.01, preset.usual_faithfulness
                )
                self.steps = gr.Slider(
                    1, MOST_STEPS, preset.max_train_steps, step=1, label="Steps", info="More paint better."
                )
                with gr.Row():
                    self.start_button = gr.Button("Train", variant="primary", min_width=90)
                    self.stop_button = gr.Button("Stop", interactive=False, min_width=90)
                    self.resume_button = gr.Button("Continue", interactive=False, min_width=90)
            with gr.Column(scale=3):
                self.status = gr.Textbox(label="Progress", interactive=False, lines=2)
                self.preview = gr.Image(
                    label="Preview", interactive=False, format="jpeg", buttons=[], elem_id="preview"
                )
                with gr.Accordion("Take a style with you"):
                    self.own = gr.Dropdown(label="Your style", allow_custom_value=True)
                    with gr.Row():
                        self.pack_button = gr.Button("Pack as a zip file")
                        self.zip = gr.DownloadButton("Download the zip file", interactive=False)
                    self.repo_id = gr.Textbox(label="Repository", placeholder="user/style", max_length=200)
                    hint = "" if shelf.public else " Leave it empty to use this computer's login."
                    self.token = gr.Textbox(label="Token", type="password", info=f"With write access.{hint}")
                    self.private = gr.Checkbox(True, label="Private")
                    self.push_button = gr.Button("Push to the Hub")
                    self.pushed = gr.Textbox(label="Pushed to", interactive=False)
        self.connect()

    def connect(self) -> None:
        buttons = [self.start_button, self.stop_button, self.resume_button]
        self.watching: dict[str, Any] = {
            "fn": self.watch,
            "inputs": [self.visitor, self.shown],
            "outputs": [self.status, self.preview, self.shown, self.timer, *buttons, self.own, *self.paint_tab.shelved],
            "show_progress": "hidden",
        }
        self.timer.tick(**self.watching)
        settings = [self.visitor, self.painting, self.name, self.faithfulness, self.steps]
        self.painting.upload(self.show_painting, self.painting, self.preview)
        self.start_button.click(self.start, settings).success(**self.watching)
        self.stop_button.click(self.stop, self.visitor).success(**self.watching)
        self.resume_button.click(self.resume, self.visitor).success(**self.watching)
        self.pack_button.click(self.pack, [self.visitor, self.own], self.zip)
        self.push_button.click(self.push, [self.visitor, self.own, self.repo_id, self.token, self.private], self.pushed)

    @plainly()
    def show_painting(self, file: str) -> Image.Image:
        painting = uploaded(file, "painting").convert("RGB")
        painting.thumbnail((1024, 400))
        return painting

    @plainly()
    def start(self, visitor: str, file: str | None, name: str, faithfulness: float, steps: int) -> None:
        painting = uploaded(file, "painting")
        name = name.strip() or Path(str(file)).stem
        folder = self.shelf.free_folder(visitor, name)
        self.trainer.start(folder, painting, name=name, faithfulness=faithfulness, max_train_steps=int(steps))

    @plainly()
    def stop(self, visitor: str) -> None:
        self.trainer.stop(latest_run(self.shelf.home(visitor)))

    @plainly()
    def resume(self, visitor: str) -> None:
        if folder := latest_run(self.shelf.home(visitor)):
            self.trainer.start(folder)

    @plainly()
    def watch(self, visitor: str, shown: Path | None) -> list[Any]:
        folder = latest_run(self.shelf.home(visitor))
        status = self.trainer.status(folder)
        text, shelved = status.text, [gr.skip()] * 4
        if not status.running:
            names = [entry.name for entry in self.shelf.own(visitor)]
            own = gr.update(choices=names, value=names[-1] if names else None)
            shelved = [own, *self.paint_tab.show_shelf(visitor, folder.name if folder else None)]
            if folder and not status.resumable and not self.shelf.public:
                text += f"\nIn Python: StyleDiffusionPipeline.from_pretrained({str(folder)!r})"
        preview = Image.open(status.preview) if status.preview and status.preview != shown else gr.skip()
        buttons = [gr.update(interactive=on) for on in (not status.running, status.running, status.resumable)]
        return [text, preview, status.preview, gr.Timer(active=status.running), *buttons, *shelved]

    @plainly()
    def pack(self, visitor: str, name: str) -> Any:
        """A fresh save, so the painting and the previews stay behind."""
        with tempfile.TemporaryDirectory() as scratch:
            load_any_pipeline(self.shelf.find(visitor, name)).save_pretrained(Path(scratch, name))
            return gr.update(value=shutil.make_archive(str(download_path(name)), "zip", scratch), interactive=True)

    @plainly()
    def push(self, visitor: str, name: str, repo_id: str, token: str, private: bool) -> str:
        return self.shelf.push(self.shelf.find(visitor, name), repo_id.strip(), token.strip(), private)

"""The tab that paints."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from ..files.results import save_picture
from ..files.writing import replacing
from ..options import Options
from .page import download_path, plainly, slider, uploaded
from .shelf import Shelf, folder_name

SHOWN_SIDE, MASK_SIDE = 1600, 800
NO_BLEND = "(none)"


def reduced(picture: Image.Image, side: int) -> Image.Image:
    scale = min(1, side / max(picture.size))
    width, height = (max(1, round(own * scale)) for own in picture.size)
    picture = picture.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
    picture.info = {}  # the credits and the resolution belong to the download
    return picture


def for_the_screen(picture: Image.Image) -> Path:
    path = download_path("shown.webp" if picture.mode == "RGBA" else "shown.jpg")
    save_picture(reduced(picture, SHOWN_SIDE), path, replacing(False))
    return path


def brushed(editor: dict[str, Any] | None) -> Image.Image | None:
    """The mask, or None if nothing is brushed."""
    layers = [layer.getchannel("A") for layer in (editor or {}).get("layers") or []]
    return layers[0] if layers and layers[0].getbbox() else None


class PaintTab:
    def __init__(self, shelf: Shelf, visitor: gr.BrowserState) -> None:
        self.shelf, self.visitor = shelf, visitor
        self.style = gr.State(shelf.common[0].name)
        with gr.Row():
            with gr.Column(scale=3):
                self.photo = gr.File(label="Photo", height=130, elem_id="photo")
                self.slider = gr.ImageSlider(
                    label="Before and after",
                    interactive=False,
                    buttons=["fullscreen"],
                    max_height=640,
                    elem_id="result",
                )
                with gr.Row():
                    self.paint_button = gr.Button("Paint", variant="primary")
                    self.vary_button = gr.Button("Another variation")
                    self.download = gr.DownloadButton("Download at full size", interactive=False)
            with gr.Column(scale=2):
                self.gallery = gr.Gallery(
                    label="Style", columns=4, allow_preview=False, interactive=False, buttons=[], elem_id="styles"
                )
                self.strength = slider(Options, "strength", "Strength", 0.05)
                self.brush_size = slider(Options, "brush_size", "Brush size", 0.125)
                self.preserve_faces = slider(Options, "preserve_faces", "Keep faces", 0.05, 1)
                self.preserve_color = slider(Options, "preserve_color", "Keep the photo's colours", 0.05)
                self.preserve_tones = slider(Options, "preserve_tones", "Keep the photo's tones", 0.05)
                self.seed = gr.Number(0, label="Variation", precision=0, minimum=0, maximum=2**31)
                with gr.Accordion("Add a style from the Hub", open=False):
                    self.repo_id = gr.Textbox(label="Hub id", placeholder="user/style", max_length=200)
                    self.fetch_button = gr.Button("Add to the gallery")
                with gr.Accordion("Blend with a second style", open=False):
                    self.other = gr.Dropdown([NO_BLEND], label="Second style", allow_custom_value=True)
                    self.share = gr.Slider(0, 1, 0.5, step=0.05, label="Its share")
                with gr.Accordion("A painting, for a model that takes any", open=False):
                    self.painting = gr.File(label="The model's painting", height=130, elem_id="any-painting")
        with gr.Accordion("Paint only where I brush", open=False):
            self.editor = gr.ImageEditor(
                label="Brush, then press Paint",
                type="pil",
                sources=(),
                transforms=(),
                layers=False,
                buttons=[],
                brush=gr.Brush(colors=["#ff3d71"], color_mode="fixed"),
                elem_id="mask",
            )
            self.invert_mask = gr.Checkbox(label="Keep what I brush, and paint the rest")
        self.shelved = [self.gallery, self.other, self.style]
        self.connect()

    def connect(self) -> None:
        dials = [self.strength, self.brush_size, self.preserve_faces, self.preserve_color, self.preserve_tones]
        controls = [*dials, self.invert_mask, self.seed, self.other, self.share]
        paint: dict[str, Any] = {
            "inputs": [self.visitor, self.photo, self.style, self.editor, *controls, self.painting],
            "outputs": [self.slider, self.download],
            "trigger_mode": "always_last",
            "show_progress_on": self.slider,
        }
        self.paint_button.click(self.paint, **paint)
        self.photo.upload(self.open, self.photo, [self.slider, self.editor, self.download]).success(
            functools.partial(self.paint, masked=False), **paint
        )
        self.photo.clear(
            lambda: (None, None, gr.update(value=None, interactive=False)),
            None,
            [self.slider, self.editor, self.download],
        )
        changes = [*(dial.release for dial in dials), self.share.release, self.seed.submit]
        gr.on([*changes, self.invert_mask.input, self.other.input, self.painting.change], self.repaint, **paint)
        self.vary_button.click(lambda seed: (seed or 0) + 1, self.seed, self.seed).success(self.paint, **paint)
        picked = self.gallery.select(self.pick, self.visitor, self.style)
        fetched = gr.on(
            [self.fetch_button.click, self.repo_id.submit], self.fetch, [self.visitor, self.repo_id], self.shelved
        )
        for event in (picked, fetched):
            adjusted = event.success(self.usual_face_care, [self.visitor, self.style], self.preserve_faces)
            adjusted.success(self.repaint, **paint)

    def show_shelf(self, visitor: str, chosen: str | None = None) -> tuple[Any, Any, str]:
        """The values of `shelved`."""
        entries = self.shelf.entries(visitor)
        names = [entry.name for entry in entries]
        index = names.index(chosen) if chosen in names else 0
        thumbnails = [(Image.open(entry.thumbnail), entry.name) for entry in entries]
        return gr.update(value=thumbnails, selected_index=index), gr.update(choices=[NO_BLEND, *names]), names[index]

    @plainly()
    def pick(self, visitor: str, event: gr.SelectData) -> str:
        return self.shelf.entries(visitor)[event.index].name

    @plainly()
    def usual_face_care(self, visitor: str, style: str) -> float:
        return self.shelf.usual_face_care(self.shelf.find(visitor, style))

    @plainly()
    def fetch(self, visitor: str, repo_id: str) -> tuple[Any, Any, str]:
        return self.show_shelf(visitor, self.shelf.fetch(visitor, repo_id.strip()))

    @plainly()
    def open(self, file: str) -> tuple[Any, Any, Any]:
        photo = uploaded(file, "photo")
        return (for_the_screen(photo),) * 2, reduced(photo, MASK_SIDE), gr.update(value=None, interactive=False)

    def repaint(self, visitor: str, file: str | None, *settings: Any) -> Iterator[Any]:
        """After a change of setting, which may come before there is a photo."""
        yield from self.paint(visitor, file, *settings) if file else [gr.skip()]

    def paint(
        self,
        visitor: str,
        file: str | None,
        style: str,
        editor: dict[str, Any] | None,
        strength: float,
        brush_size: float,
        preserve_faces: float,
        preserve_color: float,
        preserve_tones: float,
        invert_mask: bool,
        seed: int | None,
        other: str | None,
        share: float,
        painting: str | None,
        masked: bool = True,
    ) -> Iterator[tuple[Any, Any]]:
        """The picture comes first, and then its download, which for a large photo takes longer than the painting."""
        with plainly():
            photo, mask = uploaded(file, "photo"), brushed(editor) if masked else None
            painted = self.shelf.paint(
                photo,
                self.shelf.find(visitor, style),
                self.shelf.find(visitor, other) if other and other != NO_BLEND else None,
                share,
                seed or 0,
                uploaded(painting, "painting") if painting else None,
                strength=strength,
                brush_size=brush_size,
                preserve_faces=preserve_faces,
                preserve_color=preserve_color,
                preserve_tones=preserve_tones,
                mask_image=mask,
                invert_mask=invert_mask and mask is not None,
            )
            yield (for_the_screen(photo), for_the_screen(painted)), gr.update(value=None, interactive=False)
            path = download_path(f"{folder_name(Path(str(file)).stem)}-{folder_name(style)}.png")
            save_picture(painted, path, replacing(False))
            yield gr.skip(), gr.update(value=path, interactive=True)

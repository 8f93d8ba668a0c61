"""The controls that say how to paint, and the wish that their values add up to."""

import dataclasses
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from ..checks import check_range
from ..declaring import declared
from ..options import Options, PaintingOptions
from .masks import mask_of
from .served import EXAMPLE_PAINTINGS, EXAMPLE_PHOTOS, file_of
from .shelf import Shelf
from .widgets import drop_zone, picker, slider, widget
from .workshop import Look, Source

INSTANT, INSTANT_NAME, NO_BLEND = "instant", "Your painting", "none"
FORMATS = {"PNG": ".png", "JPEG": ".jpg", "TIFF": ".tif", "WebP": ".webp"}
PAINTS, PROTECTS = "Paint only there", "Protect it"
DIAL_LABELS = {
    "strength": "Strength",
    "brush_size": "Brush size",
    "preserve_faces": "Keep faces",
    "preserve_color": "Keep the photo's colours",
    "preserve_tones": "Keep the photo's tones",
}


@dataclasses.dataclass(frozen=True)
class Wish:
    """What the page asks for now. A result follows from this alone."""

    dropped: str  # the photo
    look: Look
    style_name: str
    dials: dict[str, Any]
    print_size: dict[str, Any]
    suffix: str
    marks: list[Any]
    protects: bool

    @property
    def photo(self) -> Path:
        return file_of(self.dropped, "photo")

    def masking(self, photo: Image.Image) -> dict[str, Any]:
        return {"mask_image": mask_of(self.marks, photo.size), "invert_mask": self.protects} if self.marks else {}


class Controls:
    """The browser holds their values, and sends them all with each request."""

    def __init__(self, shelf: Shelf, visitor: gr.BrowserState, training: bool) -> None:
        self.shelf = shelf
        with gr.Row():
            self.photo = drop_zone("photo", "Photo", EXAMPLE_PHOTOS)
            self.painting = drop_zone("painting", "Painting", EXAMPLE_PAINTINGS)
        self.style = picker("styles", INSTANT, INSTANT_NAME)
        with gr.Row():
            self.vary_button = gr.Button("Another variation", min_width=120)
            self.train_button = gr.Button("Train this style", min_width=120, visible=training)
        self.named = {"visitor": visitor, "photo": self.photo, "painting": self.painting, "style": self.style}
        for name, label in DIAL_LABELS.items():
            step, start = 0.125 if name == "brush_size" else 0.05, 1 if name == "preserve_faces" else None
            self.named[name] = slider(Options, name, label, step, start)
        with gr.Accordion("Mask", open=False) as masking:
            self.mask = self.named["mask"] = widget("mask", "mask", None, photo="", picture="")
            self.named["masked"] = gr.Radio([PAINTS, PROTECTS], value=PAINTS, label="What I brush")
        with gr.Accordion("Print size and format", open=False):
            self.add_print()
        with gr.Accordion("Variation, boldness and blend", open=False) as blending:
            self.seed = self.named["seed"] = gr.Number(0, label="Variation", precision=0)
            label = "Your painting, from bold to faithful"
            self.named["faithfulness"] = slider(PaintingOptions, "faithfulness", label, 0.01)
            self.second = self.named["second"] = picker("second", NO_BLEND, "No blend")
            self.named["share"] = gr.Slider(0, 1, 0.5, step=0.05, label="The second style's share")
        self.inputs = list(self.named.values())
        self.unfolded = [masking.expand, blending.expand]  # Gradio drops what is sent to a part that was never open

    def add_print(self) -> None:
        with gr.Row():
            for name, label in {
                "width": "Width in pixels",
                "height": "Height in pixels",
                "dpi": "Dots per inch",
            }.items():
                self.named[name] = gr.Number(None, label=label, precision=0, placeholder="the photo's", min_width=90)
        self.named["format"] = gr.Radio(list(FORMATS), value="PNG", label="Format")
        self.named["surface"] = slider(Options, "surface", "The painting's canvas or paper", 0.05)
        self.named["detail"] = gr.Checkbox(True, label="A finer brush for lettering and thin lines")

    def wish(self, values: tuple[Any, ...], request: gr.Request) -> Wish:
        """`values` are those of `inputs`."""
        given = dict(zip(self.named, values, strict=True))
        home, painting = self.shelf.home(given["visitor"], request.username), file_of(given["painting"], "painting")

        def source(key: str) -> tuple[Source, str]:
            if key == INSTANT:
                return Source.of_painting(painting, given["faithfulness"]), painting.stem
            entry = self.shelf.style(home, key)
            return Source.of_style(entry.folder), entry.name

        for name, label in DIAL_LABELS.items():
            check_range(label, given[name], *declared(Options)[name].metadata["limits"])
        for name in ("surface", "share", "faithfulness"):
            check_range(f"The {name}", given[name], 0, 1)
        check_range("The variation", seed := given["seed"] or 0, 0, 2**31, whole=True)
        style, name = source(given["style"])
        other = None if given["second"] == NO_BLEND else source(given["second"])[0]
        dials = {key: given[key] for key in (*DIAL_LABELS, "surface")}
        mask = given["mask"] or {}
        return Wish(
            dropped=given["photo"],
            look=Look(style, painting, other, given["share"], seed),
            style_name=name,
            dials=dials | {"preserve_detail": None if given["detail"] else 0},
            print_size={key: given[key] or None for key in ("width", "height", "dpi")},
            suffix=FORMATS[given["format"]],
            marks=mask["marks"] if mask.get("photo") == given["photo"] else [],
            protects=given["masked"] == PROTECTS,
        )

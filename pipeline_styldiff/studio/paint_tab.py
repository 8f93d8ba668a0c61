"""The first screen: a photo, a painting and a result."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import gradio as gr

from .controls import INSTANT, INSTANT_NAME, NO_BLEND, Controls
from .errors import in_plain_words
from .served import file_for_the_screen, file_of
from .shelf import Shelf
from .thumbnails import Thumbnails
from .turns import Superseded, Turns
from .views import Views
from .widgets import TILE_SIDE, when, widget, with_tiles
from .workshop import Look, Source, Workshop

MASK_SIDE = 800


def shown(dropped: str, side: int) -> str:
    """Empty if it cannot be read. The result says why."""
    with contextlib.suppress(ValueError, OSError):
        return file_for_the_screen(file_of(dropped, "picture"), side)
    return ""


class PaintTab:
    """One event answers for the result, and one for the gallery. Any change of a value that they read starts them."""

    def __init__(self, shelf: Shelf, workshop: Workshop, visitor: gr.BrowserState, training: bool) -> None:
        self.shelf, self.views, self.thumbnails = shelf, Views(workshop), Thumbnails(workshop)
        self.result_turns, self.gallery_turns = Turns(), Turns()
        with gr.Row():
            with gr.Column(scale=3, elem_id="easel"):
                self.result = widget("result", "result", None)
            with gr.Column(scale=2):
                self.controls = Controls(shelf, visitor, training)
        self.shelved = gr.Textbox(visible=False)  # changes with the visitor's styles
        self.visitor = visitor

    def connect(self, page: gr.Blocks) -> None:
        controls = self.controls
        changes = [part.change for part in controls.inputs if part is not self.visitor]
        dropped = [controls.photo.upload, controls.painting.upload]  # the same file again has the same value
        painted = when([page.load, *changes, *dropped], self.paint, controls.inputs, [self.result], announce=True)
        painted.failure(None, js="() => { document.dispatchEvent(new Event('wish-failed')) }")
        controls.vary_button.click(None, controls.seed, controls.seed, js="seed => (seed || 0) + 1")
        controls.painting.upload(None, None, controls.style, js=f"() => '{INSTANT}'")
        when(
            [self.shelved.change, *dropped, *controls.unfolded],
            self.show_gallery,
            [self.visitor, controls.photo, controls.painting],
            [controls.style, controls.second, controls.photo, controls.painting, controls.mask],
        )

    def paint(self, request: gr.Request, moment: float, *values: Any) -> Iterator[Any]:
        turn = self.result_turns.take(request.session_hash, moment)
        try:
            try:
                for view in self.views.of(self.controls.wish(values, request), request.session_hash, turn):
                    turn.check()
                    yield json.dumps(view | {"moment": moment})
            except Exception as error:
                turn.check()
                yield json.dumps({"moment": moment, "state": "failed", "note": f"Out of date. {in_plain_words(error)}"})
        except Superseded:
            yield gr.skip()

    def show_gallery(
        self, request: gr.Request, moment: float, visitor: str, photo: str, painting: str
    ) -> Iterator[Any]:
        """The names come first, and then each style's thumbnail."""
        turn = self.gallery_turns.take(request.session_hash, moment)
        entries = self.shelf.styles(self.shelf.home(visitor, request.username))
        tiles = [{"key": INSTANT, "name": INSTANT_NAME}, *({"key": x.key, "name": x.name} for x in entries)]
        others = [{"key": NO_BLEND, "name": "No blend"}, *tiles]
        drops = [gr.update(picture=shown(x, 2 * TILE_SIDE)) for x in (photo, painting)]
        mask = gr.update(photo=photo, picture=shown(photo, MASK_SIDE))
        rest = [with_tiles(others), *drops, mask]  # in each step, since the browser may take several steps as one
        yield [with_tiles(tiles), *rest] if turn.wanted() else gr.skip()
        with contextlib.suppress(Superseded, ValueError, OSError):
            photo_file, painting_file = file_of(photo, "photo"), file_of(painting, "painting")
            sources = [Source.of_painting(painting_file), *(Source.of_style(entry.folder) for entry in entries)]
            for tile, source in zip(tiles, sources, strict=True):
                picture = self.thumbnails.of(photo_file, Look(source, painting_file), (TILE_SIDE, TILE_SIDE), turn)
                tile["picture"] = picture
                turn.check()
                yield [with_tiles(tiles), *rest]

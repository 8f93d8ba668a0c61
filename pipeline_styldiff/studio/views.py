"""From a wish to what the page shows for it: previews, and then the full size with its download."""

import collections
import functools
import shutil
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from ..files.results import save_picture
from ..files.writing import replacing
from .controls import Wish
from .previews import Preview
from .remembering import fits_the_memory
from .served import address_of, download_folder, file_name, for_the_screen, reduced, within
from .turns import Turn
from .workshop import Workshop

SHOWN_SIDE = 1600
KEPT_DOWNLOADS = 2  # of each page: the last may be on its way while the next is made


def view(state: str, note: str, photo: Image.Image, painted: Image.Image) -> dict[str, Any]:
    """As `web/result.js` takes it."""
    before, after = (for_the_screen(picture, SHOWN_SIDE) for picture in (photo, painted))
    return {"state": state, "note": note, "before": before, "after": after}


class Views:
    def __init__(self, workshop: Workshop) -> None:
        self.workshop = workshop
        self.downloads_of = functools.lru_cache(1000)(lambda page: collections.deque[Path]())
        self.latest_strokes: Hashable = None

    def of(self, wish: Wish, page: str, turn: Turn) -> Iterator[dict[str, Any]]:
        preview = Preview(self.workshop, wish, turn)
        size, measures = preview.size, "{} × {}".format(*preview.size)  # noqa: RUF001
        if preview.slow and not (preview.strokes == self.latest_strokes and fits_the_memory(preview.painted)):
            yield view("middle", "A preview of the middle. Painting the rest…", preview.before(), preview.middle())
        if whole := preview.whole():
            self.latest_strokes = preview.strokes
            yield view("preview", f"A preview. Painting it at {measures}…", preview.before(), whole)
        options = wish.dials | wish.print_size | preview.masking
        painted = self.workshop.paint(preview.photo, wish.look, turn, **options)
        self.latest_strokes = preview.strokes
        name = f"{file_name(wish.photo.stem)}-{file_name(wish.style_name)}{wish.suffix}"
        done = view("done", f"{name}, {measures}", reduced(wish.photo, within(size, SHOWN_SIDE)), painted)
        turn.check()
        file = self.new_download(page) / name
        save_picture(painted, file, replacing(False))
        yield done | {"download": address_of(file)}

    def new_download(self, page: str) -> Path:
        downloads = self.downloads_of(page)
        downloads.append(folder := download_folder())
        if len(downloads) > KEPT_DOWNLOADS:
            shutil.rmtree(downloads.popleft(), ignore_errors=True)
        return folder

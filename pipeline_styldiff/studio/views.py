"""From a wish to what the page shows for it: a preview, and then the full size with its download."""

import collections
import functools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from ..files.results import save_picture
from ..files.writing import replacing
from ..imaging.controls import result_size, working_size
from ..options import Options
from .controls import Wish
from .served import address_of, download_folder, file_name, for_the_screen, picture_in
from .turns import Turn
from .workshop import Workshop

SHOWN_SIDE = 1600
KEPT_DOWNLOADS = 2  # of each page: the last may be on its way while the next is made


@functools.lru_cache(8)
def reduced(photo: Path, size: tuple[int, int]) -> Image.Image:
    """Cut to the shape of `size`, as the result will be."""
    return ImageOps.fit(picture_in(photo), size, Image.Resampling.BICUBIC)


@functools.lru_cache(8)
def before(photo: Path, size: tuple[int, int]) -> str:
    scale = min(1, SHOWN_SIDE / max(size))
    return for_the_screen(reduced(photo, (max(1, round(size[0] * scale)), max(1, round(size[1] * scale)))), SHOWN_SIDE)


class Views:
    def __init__(self, workshop: Workshop) -> None:
        self.workshop = workshop
        self.downloads_of = functools.lru_cache(1000)(lambda page: collections.deque[Path]())

    def of(self, wish: Wish, page: str, turn: Turn) -> Iterator[dict[str, Any]]:
        """As `web/result.js` takes them. A preview is the photo at the size at which it is painted in any case."""
        Options(**wish.dials, **wish.print_size)
        photo = picture_in(wish.photo)
        size = result_size(photo.size, wish.print_size["width"], wish.print_size["height"])
        masking, measures = wish.masking(photo), "{} × {}".format(*size)  # noqa: RUF001
        if (small := working_size(size)) != size:
            cut = masking | ({"mask_image": ImageOps.fit(masking["mask_image"], small)} if masking else {})
            small_photo = reduced(wish.photo, small)
            preview = self.workshop.paint(small_photo, wish.look, turn, preview=True, **wish.dials, **cut)
            pictures = {"before": before(wish.photo, small), "after": for_the_screen(preview, SHOWN_SIDE)}
            yield pictures | {"state": "preview", "note": f"A preview. Painting it at {measures}…"}
        painted = self.workshop.paint(photo, wish.look, turn, **wish.dials, **wish.print_size, **masking)
        pictures = {"before": before(wish.photo, size), "after": for_the_screen(painted, SHOWN_SIDE)}
        turn.check()
        file = self.new_download(page) / f"{file_name(wish.photo.stem)}-{file_name(wish.style_name)}{wish.suffix}"
        save_picture(painted, file, replacing(False))
        yield pictures | {"state": "done", "note": f"{file.name}, {measures}", "download": address_of(file)}

    def new_download(self, page: str) -> Path:
        downloads = self.downloads_of(page)
        downloads.append(folder := download_folder())
        if len(downloads) > KEPT_DOWNLOADS:
            shutil.rmtree(downloads.popleft(), ignore_errors=True)
        return folder

"""What the readers share."""

from PIL import Image

from ...imaging.pictures import MAX_PIXELS

CONVERT_ADVICE = "Export it as JPEG, PNG or an 8- or 16-bit TIFF."


class Refusal(Exception):
    """Why a file is not read, and what to do, as the rest of a sentence that starts with its name."""


def check_pixel_count(size: tuple[int, int]) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise Image.DecompressionBombError


def decoded(picture: Image.Image, enough: int | None = None) -> Image.Image:
    check_pixel_count(picture.size)
    if enough:
        picture.draft(None, (enough, enough))
    picture.load()
    return picture

"""Which files move. Telling needs no extra."""

import contextlib
from pathlib import Path

from PIL import Image

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi"),
    *(".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".vob", ".dv", ".flv", ".wmv", ".ogv"),
}
ANIMATION_SUFFIXES = (".gif", ".webp")
ANIMATION_FORMATS = ("GIF", "WEBP")


def is_video_file(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def is_animation_file(path: Path) -> bool:
    """One that cannot be opened counts as a picture, whose reader says what is wrong with it."""
    if path.suffix.lower() in ANIMATION_SUFFIXES and path.is_file():
        with contextlib.suppress(Exception), Image.open(path, formats=ANIMATION_FORMATS) as picture:
            return getattr(picture, "is_animated", False)
    return False

"""Small pictures of a visitor's own photo in a style."""

import contextlib
import functools
from pathlib import Path

from .served import for_the_screen, reduced
from .turns import Turn
from .workshop import Look, Workshop


class Thumbnails:
    def __init__(self, workshop: Workshop) -> None:
        self.workshop = workshop
        self.slot = functools.lru_cache(512)(lambda *key: list[str]())  # a turn must not be part of the key

    def of(self, photo: Path, look: Look, size: tuple[int, int], turn: Turn | None = None) -> str:
        """Empty for a style that would take minutes, or that cannot paint. With a `turn`, it is in no hurry."""
        if not (slot := self.slot(photo, look, size)) and not look.style.large:
            with contextlib.suppress(ValueError, OSError):
                small, workshop = reduced(photo, size), self.workshop
                painted = workshop.paint_when_idle(small, look, turn) if turn else workshop.paint(small, look)
                slot.append(for_the_screen(painted, max(size)))
        return slot[0] if slot else ""

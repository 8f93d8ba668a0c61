"""Painting for a page, with pipelines that stay loaded."""

import contextlib
import dataclasses
import functools
import threading
import time
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from ..calling.preparing import accepts, painting_after
from ..loading import load_any_pipeline
from ..models.weights import WEIGHTS_NAME
from ..options import USUAL_FAITHFULNESS
from ..pipeline import StyleDiffusionPipeline
from ..storage.ownership import INDEX_NAME
from .remembering import StrokeMemory
from .served import picture_in
from .turns import Superseded, Turn

SMALL = 50_000_000  # bytes. Many styles under this size stay loaded, but only one above it
PAUSE = 0.2  # seconds


@dataclasses.dataclass(frozen=True)
class Source:
    """Where a pipeline comes from: a style's folder, or a painting. Equal ones paint alike."""

    path: Path
    faithfulness: float | None = None  # of a painting's instant style
    written: int = 0  # a folder may be deleted, and its name taken again

    @classmethod
    def of_style(cls, folder: Path) -> "Source":
        return cls(folder, written=(folder / INDEX_NAME).stat().st_mtime_ns)

    @classmethod
    def of_painting(cls, file: Path, faithfulness: float = USUAL_FAITHFULNESS) -> "Source":
        return cls(file, faithfulness, file.stat().st_mtime_ns)

    @property
    def large(self) -> bool:
        return any(file.stat().st_size > SMALL for file in self.path.glob(f"style/{WEIGHTS_NAME}"))


@dataclasses.dataclass(frozen=True)
class Look:
    """All that chooses the strokes."""

    style: Source
    painting: Path | None = None  # for a model that takes any
    other: Source | None = None
    share: float = 0.5  # of `other`
    seed: int = 0

    @property
    def styles(self) -> Hashable:
        """What tells its painters. A style with no share is left out of a blend."""
        return self.style, self.painting, self.other, self.share == 0, self.share == 1


class Workshop:
    """It paints for everybody, a request at a time."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.lock = device, threading.Lock()
        self.awaited: list[Turn] = []
        self.closed = False
        self.memory = StrokeMemory()
        self.small, self.large = functools.lru_cache(24)(self.load), functools.lru_cache(1)(self.load)

    def close(self) -> None:
        """Python aborts if it ends while another thread is inside torch."""
        self.closed = True
        with self.lock:
            pass

    @contextlib.contextmanager
    def using(self, look: Look, turn: Turn) -> Iterator[tuple[Any, dict[str, Any], int | None]]:
        """Gives what `ready` does, for work that ends as soon as it is not wanted."""
        turn_while_open = Turn(lambda: turn.wanted() and not self.closed)
        with self.lock:
            turn_while_open.check()
            ready = self.ready(look)
            with turn_while_open:
                yield ready

    def load(self, source: Source) -> Any:
        if source.faithfulness is None:
            pipe = load_any_pipeline(source.path)
        else:
            pipe = StyleDiffusionPipeline.from_painting(picture_in(source.path), faithfulness=source.faithfulness)
        pipe.set_progress_bar_config(disable=True)
        return pipe.to(self.device)

    def pipeline(self, source: Source) -> Any:
        return (self.large if source.large else self.small)(source)

    def ready(self, look: Look) -> tuple[Any, dict[str, Any], int | None]:
        """The pipeline, its options, and the seed, unless the style has only one variation."""
        pipe = self.pipeline(look.style)
        options = painting_after(pipe, look.painting and picture_in(look.painting))
        if look.other:
            pipes = [pipe, self.pipeline(look.other)]
            if not all(accepts(each, "styles") for each in pipes):
                raise ValueError("A model that takes any painting cannot be blended. Choose no second style.")
            options |= {"styles": [each.stored_model for each in pipes], "style_weights": [1 - look.share, look.share]}
        read = pipe.read_options(options)
        varies = look.seed and any(painter.draws_noise(read) for painter, _ in pipe.painters(read))
        return pipe, options, look.seed if varies else None

    def painted(self, photo: Image.Image, look: Look, turn: Turn, dials: dict[str, Any], preview: bool) -> Image.Image:
        with self.using(look, turn) as (pipe, options, seed):
            generator = None if seed is None else torch.Generator().manual_seed(seed)
            remembering = self.memory.lent_to(pipe, look.styles, preview)
            return remembering(photo, generator=generator, **options, **dials).images[0]

    def paint(
        self, photo: Image.Image, look: Look, turn: Turn | None = None, *, preview: bool = False, **dials: Any
    ) -> Image.Image:
        self.awaited.append(turn := turn or Turn())
        try:
            return self.painted(photo, look, turn, dials, preview)
        finally:
            self.awaited.remove(turn)

    def paint_when_idle(self, photo: Image.Image, look: Look, turn: Turn) -> Image.Image:
        """It gives way to each call of `paint`, and then starts again."""
        while turn.wanted() and not self.closed:
            with contextlib.suppress(Superseded):
                return self.painted(photo, look, Turn(lambda: turn.wanted() and not self.awaited), {}, preview=False)
            time.sleep(PAUSE)
        raise Superseded

"""The stamp of a video's job: a hash of all that decides its result."""

import hashlib
import inspect
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..files.finding import find_pictures
from ..files.jobs import file_digest
from .animation_files import STAMP_LENGTH, stamp_in_animation
from .footage import opened
from .kinds import ANIMATION_SUFFIXES

WRITER = "styldiff"


def described(value: Any) -> Any:
    """By its content. What has none to read is described by its address, and so matches no other job's."""
    if isinstance(value, list | tuple):
        return list(map(described, value))
    if isinstance(value, dict):
        return {name: described(value[name]) for name in sorted(value)}
    if isinstance(value, str | os.PathLike) and (path := Path(value).expanduser()).exists():
        return list(map(file_digest, find_pictures(path)))
    if hasattr(value, "digest"):  # a style or a model
        return value.digest()
    if hasattr(value, "tokens"):  # an encoded painting
        return described(value.tokens)
    if hasattr(value, "cpu"):
        return described(value.detach().cpu().float().numpy())
    if isinstance(value, Image.Image):
        return described(np.asarray(value.convert("RGBA")))
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    return repr(value)


def stamp_for(pipe: Any, source: Path, options: dict[str, Any]) -> str:
    pipe = inspect.unwrap(pipe)
    recipe = [file_digest(source), described([getattr(pipe, "stored_model", pipe), options])]
    return hashlib.sha256(repr(recipe).encode()).hexdigest()[:STAMP_LENGTH]


def stamp_of_video(path: Path) -> str | None:
    """None unless styldiff wrote it as it is. Any editor puts its own name in place of an MP4's encoder."""
    if not path.is_file():
        return None
    if path.suffix.lower() in ANIMATION_SUFFIXES:
        return stamp_in_animation(path)
    try:
        with opened(path) as container:
            return container.metadata.get("comment", "") if container.metadata.get("encoder") == WRITER else None
    except OSError:
        return None

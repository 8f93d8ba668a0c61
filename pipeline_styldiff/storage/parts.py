"""Reading the components that lie beside a style in its folder."""

import json
from pathlib import Path
from typing import Any

from diffusers import DDIMScheduler

from ..checks import explained
from ..models.base import Base
from ..models.face_finder import FaceFinder
from ..models.weights import WEIGHTS_NAME
from .base_files import read_unet
from .hub import read_index


def read_scheduler(folder: Path) -> DDIMScheduler:
    with explained(f"The scheduler in {folder} is damaged", "Copy or download the style again."):
        config = json.loads((folder / "scheduler" / DDIMScheduler.config_name).read_bytes())
        scheduler = DDIMScheduler.from_config({**config})  # a string in its place would be fetched from the Hub
        if scheduler.betas.ndim != 1 or not ((scheduler.betas > 0) & (scheduler.betas < 1)).all():
            raise ValueError("its betas are not a list of numbers between 0 and 1")
        return scheduler


def read_base(folder: Path, style: Any, hub: dict[str, Any]) -> Base:
    """One in the folder is read whole and at once: only its checksum says what it is, and the folder may change."""
    carried = read_index(folder).get("unet", [None])[0]
    return style.base_model(read_unet(folder / "unet" / WEIGHTS_NAME) if carried else None, **hub)


def read_finder(folder: Path) -> FaceFinder | None:
    """A folder keeps the finder that it was saved with, so that it paints the same when the package's changes."""
    carried = read_index(folder).get("face_finder", [None])[0]
    return FaceFinder.from_pretrained(folder, subfolder="face_finder") if carried else None

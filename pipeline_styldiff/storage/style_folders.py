"""Finding a style, and reading its folder."""

from pathlib import Path
from typing import Any

from diffusers import DDIMScheduler

from ..models.base import Base
from ..models.face_finder import FaceFinder
from ..models.stored import is_instant
from ..options import PaintingOptions
from .hub import find_folder, find_pipeline, is_painting
from .instant_styles import instant_style
from .parts import read_base, read_finder, read_scheduler
from .style import Style


def find_style(source: str | Path, **hub: Any) -> Path:
    """Its folder, without any base model that it carries."""
    return find_pipeline(source, "StyleDiffusionPipeline", without=["unet"], **hub)


def style_to_blend(source: Any, kind: Any) -> Any:
    """A stored style by its name, read by the class `kind`, or an instant one of a painting."""
    if not isinstance(source, str | Path) or is_painting(source):
        return instant_style(source, PaintingOptions())
    return kind.from_pretrained(find_style(source), subfolder="style")


def read_style_parts(folder: Path, hub: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    style = given.get("style") or Style.from_pretrained(folder, subfolder="style")
    scheduler = given.get("scheduler") or read_scheduler(folder)
    base, finder = given.get("unet") or read_base(folder, style, hub), given.get("face_finder") or read_finder(folder)
    return {"style": style, "scheduler": scheduler, "unet": base, "face_finder": finder}


def read_next_style(
    source: str | Path, base: Base | None, revision: str | None, hub: dict[str, Any]
) -> tuple[Style, DDIMScheduler, Base | None, FaceFinder | None]:
    """It keeps `base` if that is its own, or if it needs none."""
    folder = find_style(source, revision=revision, **hub)
    style = Style.from_pretrained(folder, subfolder="style")
    if not (is_instant(style) or (base and base.is_base_of(style.config))):
        base = read_base(find_folder(source, revision=revision, **hub), style, hub)
    return style, read_scheduler(folder), base, read_finder(folder)

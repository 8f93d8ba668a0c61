"""The code that a saved pipeline carries, and what in it stands in for the package's files, Hub and compiler."""

import inspect
from pathlib import Path
from typing import Any

from ..checks import explained
from ..models.adm import needs_conversion
from ..painters.kinds import PAINTERS
from . import community
from .references import download_base
from .standalone import Place, standalone_source
from .style import Style

STAND_INS: dict[str, Any] = {
    "Pretrained": community.SelfSaving,
    "open_picture": community.picture_in_memory,
    "find_style": community.folder_or_download,
    "asking_hub": explained,
    "compiled": community.compiled_for_cuda,
}
WITHOUT_ADM: dict[str, Any] = {"fetch_base": download_base, "read_unet": community.read_stock_unet}
PACKAGE_ONLY = ("load_style", "_read_parts", "_loaded", "digest", "inherited_settings", "exportable")  # methods


def place_of(definition: Any) -> Place:
    return Path(inspect.getfile(inspect.unwrap(definition))), definition.__name__


def own_code(part: Any, pipe: Any) -> str:
    """Of `pipe` or its trained component. A style's has the painter of its kind alone."""
    if hasattr(part, "source_code"):  # it came from such code
        return part.source_code
    stand_ins = dict(STAND_INS)
    if isinstance(part, Style):
        stand_ins["painter_for"] = PAINTERS[part.config.method]
        stand_ins |= {} if part.config.base and needs_conversion(pipe._base.config) else WITHOUT_ADM
    ours = next(cls for cls in type(part).__mro__ if cls.__module__.startswith("pipeline_styldiff."))
    swaps = tuple((name, place_of(definition)) for name, definition in stand_ins.items())
    return standalone_source(place_of(ours), swaps, PACKAGE_ONLY)

"""StyleDiffusion for diffusers: repaint photos in the strokes of any painting, at once or with a trained style."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .arbitrary import ArbitraryStylePipeline
    from .export import export_onnx as export_onnx
    from .pipeline import StyleDiffusionPipeline
    from .storage.base_lookup import load_adm
    from .storage.style import Style
    from .video.repainting import paint_video as paint_video
    from .video.streaming import paint_frames as paint_frames

# Not the three names that need an extra, or `import *` would need it too.
__all__ = ["ArbitraryStylePipeline", "Style", "StyleDiffusionPipeline", "load_adm"]
__version__ = "0.3.0"

_MODULES = {
    "ArbitraryStylePipeline": "arbitrary",
    "Style": "storage.style",
    "StyleDiffusionPipeline": "pipeline",
    "export_onnx": "export",
    "load_adm": "storage.base_lookup",
    "paint_frames": "video.streaming",
    "paint_video": "video.repainting",
}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `styldiff --help` must not wait for.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)

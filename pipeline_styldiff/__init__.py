"""StyleDiffusion for diffusers: learn a style from one painting, and repaint photos in its strokes."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .arbitrary.pretrained import ArbitraryStylePipeline
    from .pretrained import StyleDiffusionPipeline
    from .realtime.export import export_onnx as export_onnx
    from .realtime.scene import paint_frames
    from .realtime.video import paint_video as paint_video
    from .sources import load_adm
    from .style import Style

# Not the two names that need an extra, or `import *` would need it too.
__all__ = ["ArbitraryStylePipeline", "Style", "StyleDiffusionPipeline", "load_adm", "paint_frames"]
__version__ = "0.2.0"

_MODULES = {
    "ArbitraryStylePipeline": "arbitrary.pretrained",
    "Style": "style",
    "StyleDiffusionPipeline": "pretrained",
    "export_onnx": "realtime.export",
    "load_adm": "sources",
    "paint_frames": "realtime.scene",
    "paint_video": "realtime.video",
}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `styldiff --help` must not wait for.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)

"""Loading whichever pipeline a folder or a repository holds."""

from pathlib import Path
from typing import Any

import torch

from .arbitrary import ArbitraryStylePipeline
from .pipeline import StyleDiffusionPipeline
from .storage.hub import find_folder, read_index

PIPELINES = {kind.__name__: kind for kind in (StyleDiffusionPipeline, ArbitraryStylePipeline)}


def load_any_pipeline(source: str | Path, *, torch_dtype: torch.dtype | None = None, **hub: Any) -> Any:
    folder = find_folder(source, **hub)
    kind = PIPELINES.get(str(read_index(folder)["_class_name"]), StyleDiffusionPipeline)  # which names a stranger
    return kind.from_pretrained(folder, torch_dtype=torch_dtype, **hub)

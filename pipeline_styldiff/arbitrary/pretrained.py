"""`ArbitraryStylePipeline` as the package gives it."""

from pathlib import Path
from typing import Any

import torch
from PIL import Image

from ..bundled import PAINTING
from ..hub import find_folder, read_index
from ..pretrained import PackagedMixin, StyleDiffusionPipeline, hub_options
from ..style import StoredModel
from . import pipeline
from .model import ArbitraryStyleModel


class ArbitraryStylePipeline(PackagedMixin, pipeline.ArbitraryStylePipeline):
    __doc__ = pipeline.ArbitraryStylePipeline.__doc__
    _summary = "An arbitrary-style transformer: it repaints photos in the manner of any painting that it is given."
    _example_call = "{0}, style_image={1}"

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | Path,
        *,
        torch_dtype: torch.dtype | None = None,
        dtype: torch.dtype | None = None,
        revision: str | None = None,
        **options: Any,
    ) -> "ArbitraryStylePipeline":
        """Loads a model from a folder or a Hub id, with the options of `StyleDiffusionPipeline.from_pretrained`."""
        folder = cls._find(pretrained_model_name_or_path, revision, hub_options(options))
        return cls(ArbitraryStyleModel.from_pretrained(folder, subfolder="model", torch_dtype=torch_dtype or dtype))

    def _stored(self) -> StoredModel:
        return self.model

    def _paint_samples(self, photos: list[Image.Image]) -> list[Image.Image]:
        return self(photos, PAINTING)[0]


def load_any_pipeline(source: str, *, torch_dtype: torch.dtype | None = None, **hub: Any) -> Any:
    """Whichever kind of pipeline `source` holds."""
    folder = find_folder(source, **hub)
    arbitrary = read_index(folder)["_class_name"] == ArbitraryStylePipeline.__name__
    kind = ArbitraryStylePipeline if arbitrary else StyleDiffusionPipeline
    return kind.from_pretrained(folder, torch_dtype=torch_dtype, **hub)

"""The base that a style names: a Hub repository at one commit, read only as far as a call needs it."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from diffusers import UNet2DModel
from safetensors import safe_open
from torch import Tensor

from ..checks import explained
from ..models.base import Base, check_base
from .base_files import read_unet


class PinnedBase(Base):
    """Its commit says which model it is, so only what is read of it needs a checksum."""

    def __init__(self, file: Path, style_config: Any) -> None:
        self.file, self.style_config, self.known_checksums = file, style_config, set(style_config.base_checksums)

    @functools.cached_property
    def unet(self) -> UNet2DModel:
        unet = read_unet(self.file)
        check_base(unet, self.style_config)
        return unet

    @property
    def config(self) -> Mapping[str, Any]:
        with explained(f"The base model in {self.file.parent} is damaged", "Download it again."):
            return json.loads(self.file.with_name("config.json").read_bytes())

    def cut(self, name: str, outputs: int, inputs: int) -> Tensor | None:
        with (
            explained(f"The base model {self.file} is damaged", "Download it again."),
            safe_open(self.file, "pt") as file,
        ):
            return file.get_slice(name)[:outputs, :inputs].clone() if name in set(file.keys()) else None

"""The untouched base model, and telling it from any other."""

from collections.abc import Mapping
from typing import Any

import torch
from diffusers import UNet2DModel
from torch import Tensor

from .weights import crc32

CHECKSUM_DTYPES = (torch.float32, torch.float16, torch.bfloat16)


def checksums(unet: UNet2DModel) -> list[str]:
    """One for each precision, so that the right base is still known after it was rounded."""
    return [crc32(unet.state_dict(), dtype) for dtype in CHECKSUM_DTYPES]


class Base:
    """One that is in memory."""

    def __init__(self, unet: UNet2DModel) -> None:
        self.unet, self.known_checksums = unet, set[str]()

    @property
    def config(self) -> Mapping[str, Any]:
        return self.unet.config

    def cut(self, name: str, outputs: int, inputs: int) -> Tensor | None:
        """The first channels of a convolution's weight, if the base has one of that name."""
        weight = dict(self.unet.named_parameters()).get(name)
        return None if weight is None else weight.detach()[:outputs, :inputs].cpu()

    def is_base_of(self, config: Any) -> bool:
        """As far as is known without reading it."""
        return not self.known_checksums.isdisjoint(config.base_checksums)

    def check_whole(self, config: Any) -> None:
        unet = self.unet  # one that is read only now is checked as it is read
        if not self.is_base_of(config):
            check_base(unet, config)
            self.known_checksums.update(config.base_checksums)


def check_base(unet: UNet2DModel, config: Any) -> None:
    if not any(crc32(unet.state_dict(), dtype) in config.base_checksums for dtype in CHECKSUM_DTYPES):
        wanted = config.base["id"] if config.base else "the base saved with it"
        raise ValueError(
            f"Wrong base model: this style was trained on {wanted} (checksum {config.base_checksums[0]}), and the "
            f"given weights differ (checksum {crc32(unet.state_dict(), torch.float32)}). Use the original base."
        )

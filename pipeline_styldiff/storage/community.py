"""Plain forms of what the package does with files and the Hub, for a saved pipeline's own code."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import Any

import torch
from diffusers import UNet2DModel
from huggingface_hub import snapshot_download
from PIL import ExifTags, Image

from ..imaging.pictures import as_pil, plain_picture, turned
from ..models.network import Network
from ..models.weights import WEIGHTS_NAME
from .folders import check_saving_habits, parts_to_save, write_pipeline
from .ownership import INDEX_NAME


class SelfSaving:
    """For a `DiffusionPipeline`. diffusers would save it without its code."""

    def save_pretrained(
        self: Any,
        save_directory: str | Path,
        *,
        include_base: bool | None = None,
        overwrite: bool = False,
        **habits: Any,
    ) -> None:
        """Replaces no file, even with `overwrite`. The package pipeline_styldiff can, and writes a card too."""
        check_saving_habits(habits)
        folder, parts = Path(save_directory).expanduser(), parts_to_save(self, include_base)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".styldiff-", dir=folder) as scratch:
            write_pipeline(Path(scratch), self, parts, lambda part: part.source_code)
            names = sorted(os.listdir(scratch), key=lambda name: name == INDEX_NAME)
            if taken := [name for name in names if os.path.lexists(folder / name)]:
                raise FileExistsError(
                    f"{folder / taken[0]} exists, and this code replaces no file. Choose another folder."
                )
            for name in names:
                os.rename(Path(scratch, name), folder / name)


def picture_in_memory(source: Any) -> Image.Image:
    picture, orientation = as_pil(source), None
    picture.load()
    with contextlib.suppress(Exception):  # metadata that is broken in any way
        orientation = int(picture.getexif()[ExifTags.Base.Orientation])
    return plain_picture(turned(picture.copy(), orientation), getattr(picture, "tag_v2", {}))


def folder_or_download(source: str | Path) -> str | Path:
    data = ["style/config.json", f"style/{WEIGHTS_NAME}"]
    return source if Path(source).is_dir() else snapshot_download(str(source), allow_patterns=data)


def read_stock_unet(file: Path) -> UNet2DModel:
    return UNet2DModel.from_pretrained(file.parent, use_safetensors=True).requires_grad_(False)


def compiled_for_cuda(network: Network) -> Network:
    if next(network.parameters()).is_cuda:
        network.call = torch.compile(network.call, dynamic=True)
    return network

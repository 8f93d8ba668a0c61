"""The code that a saved pipeline carries, and the plain stand-ins in it for the package's files, Hub and compiler."""

import contextlib
import inspect
import os
import tempfile
from pathlib import Path
from typing import Any, NoReturn

import torch
from diffusers import DiffusionPipeline, UNet2DModel
from huggingface_hub import snapshot_download
from PIL import ExifTags, Image

from ..checks import explained
from ..files.stated_credits import loaded_credits, turned_credits
from ..imaging.pictures import as_pil, plain_picture, turned
from ..models.adm import needs_conversion
from ..models.network import Network
from ..models.stored import check_leave_to_push
from ..models.weights import WEIGHTS_NAME
from ..painters.kinds import PAINTERS
from .base_files import download_base
from .folders import check_saving_habits, parts_to_save, write_pipeline
from .ownership import INDEX_NAME
from .standalone import Place, standalone_source
from .style import Style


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

    def push_to_hub(self: Any, *args: Any, include_painting: bool = False, **kwargs: Any) -> Any:
        check_leave_to_push(self.stored_model, include_painting)
        return DiffusionPipeline.push_to_hub(self, *args, **kwargs)


def picture_in_memory(source: Any) -> Image.Image:
    picture, orientation = as_pil(source), None
    credits = loaded_credits(picture)
    with contextlib.suppress(Exception):  # metadata that is broken in any way
        orientation = int(picture.getexif()[ExifTags.Base.Orientation])
    picture = plain_picture(turned(picture.copy(), orientation), getattr(picture, "tag_v2", {}))
    picture.info = turned_credits(credits, orientation)
    return picture


def folder_or_download(source: str | Path) -> str | Path:
    data = ["style/config.json", f"style/{WEIGHTS_NAME}"]
    return source if Path(source).is_dir() else snapshot_download(str(source), allow_patterns=data)


def stored_style_to_blend(source: str | Path, kind: Any) -> Any:
    return kind.from_pretrained(folder_or_download(source), subfolder="style")


def read_stock_unet(file: Path) -> UNet2DModel:
    return UNet2DModel.from_pretrained(file.parent, use_safetensors=True).requires_grad_(False)


def compiled_for_cuda(network: Network) -> Network:
    if next(network.parameters()).is_cuda:
        network.call = torch.compile(network.call, dynamic=True)
    return network


def no_finder() -> NoReturn:
    raise ValueError("This pipeline has no face_finder. Load it with its own, or pass preserve_faces=0.")


STAND_INS: dict[str, Any] = {
    "Pretrained": SelfSaving,
    "open_picture": picture_in_memory,
    "style_to_blend": stored_style_to_blend,
    "asking_hub": explained,
    "compiled": compiled_for_cuda,
    "usual_finder": no_finder,
}
WITHOUT_ADM: dict[str, Any] = {"fetch_base": download_base, "read_unet": read_stock_unet}
# Methods that saved code leaves out.
PACKAGE_ONLY = ("from_painting", "load_style", "_read_parts", "_loaded", "digest", "inherited_settings", "exportable")


def place_of(definition: Any) -> Place:
    return Path(inspect.getfile(inspect.unwrap(definition))), definition.__name__


def own_code(part: Any, pipe: Any) -> str:
    """Of `pipe` or one of our components. A style's has the painter of its kind alone."""
    if hasattr(part, "source_code"):  # it came from such code
        return part.source_code
    stand_ins = dict(STAND_INS)
    if isinstance(part, Style):
        stand_ins["painter_for"] = PAINTERS[part.config.method]
        stand_ins |= {} if part.config.base and needs_conversion(pipe._base.config) else WITHOUT_ADM
    ours = next(cls for cls in type(part).__mro__ if cls.__module__.startswith("pipeline_styldiff."))
    swaps = tuple((name, place_of(definition)) for name, definition in stand_ins.items())
    return standalone_source(place_of(ours), swaps, PACKAGE_ONLY)

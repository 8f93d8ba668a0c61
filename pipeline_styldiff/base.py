"""The untouched base model: finding it, reading it, and telling it from any other."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from diffusers import UNet2DModel
from huggingface_hub import cached_assets_path, constants, hf_hub_download

from .adm import Weights, from_diffusers, from_openai
from .checks import explained
from .hub_errors import asking_hub
from .style import WEIGHTS_NAME, crc32, read_safetensors
from .writing import FOREVER, cannot_write, move_all, scratch_for

OPENAI_FOLDER = "https://openaipublic.blob.core.windows.net/diffusion/jul-2021"
KNOWN_ADM = {"adm-256": "256x256_diffusion_uncond.pt", "adm-512": "512x512_diffusion.pt"}

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
CHECKSUM_DTYPES = (torch.float32, torch.float16, torch.bfloat16)


def read_weights(file: Path) -> Weights:
    if file.suffix == ".safetensors":
        return read_safetensors(file)
    return torch.load(file, map_location="cpu", weights_only=True)


def read_unet(file: Path, attention_head_dim: int = 64, new_attention_order: bool = False) -> UNet2DModel:
    """One file of weights: in OpenAI's format, or in diffusers' with its `config.json` beside it."""
    with explained(
        f"{file} is not an ADM checkpoint or a UNet2DModel that can be used",
        "Check that it is the right file, and whole.",
    ):
        weights = read_weights(file)
        if "conv_in.weight" not in weights:
            return from_openai(weights, attention_head_dim, new_attention_order)
        config = json.loads(file.with_name("config.json").read_bytes())
        if config.get("_class_name", "UNet2DModel") != "UNet2DModel":
            raise ValueError(f"it is a {config['_class_name']}")
        return from_diffusers(config, weights)


def known_adm(name: str, cache_dir: str | Path | None = None, local_files_only: bool = False, **_: Any) -> UNet2DModel:
    """One of OpenAI's own files, downloaded and converted once."""
    folder = cached_assets_path("pipeline_styldiff", "adm", assets_dir=cache_dir) / name
    if not folder.exists():
        if local_files_only or constants.HF_HUB_OFFLINE:
            raise OSError(f"The base model {name} is not in the cache, and downloads are off. Load it once online.")
        with scratch_for(folder, FOREVER) as scratch:
            if not folder.exists():  # another process may have been quicker
                file = scratch / KNOWN_ADM[name]
                with explained(f"Cannot download the base model {name}", "Check the network, or name a copy of it."):
                    torch.hub.download_url_to_file(f"{OPENAI_FOLDER}/{file.name}", str(file))
                unet = read_unet(file)
                with cannot_write(folder):
                    unet.save_pretrained(scratch / name)
                    move_all([(scratch / name, folder)], scratch)
    return read_unet(folder / WEIGHTS_NAME)


def checked_reference(reference: Any) -> tuple[str, str, str]:
    """A base's name, commit and subfolder. A style may be a stranger's, so it gets no path, address or pickle."""
    fields = reference if isinstance(reference, dict) else {}
    name, commit, subfolder = (str(fields.get(key, "")) for key in ("id", "revision", "subfolder"))
    on_hub = HUB_ID.fullmatch(name) and re.fullmatch("[0-9a-f]{40}", commit) and subfolder in ("", "unet")
    if not (on_hub or name in KNOWN_ADM):
        raise ValueError(
            f"A style's base must be a Hub id with a commit, {' or '.join(KNOWN_ADM)}; this one names {reference}."
        )
    return name, commit, subfolder


def fetch_base(reference: dict[str, str] | None, **hub: Any) -> UNet2DModel:
    """The base that a style names."""
    if not reference:
        raise ValueError("This style names no base model and its folder holds none. Pass the base as `unet=`.")
    name, commit, subfolder = checked_reference(reference)
    if name in KNOWN_ADM:
        return known_adm(name, **hub)
    with asking_hub(
        f"Cannot fetch the base model {name}", "Check the network, or use a self-contained copy of the style."
    ):
        for file in ("config.json", WEIGHTS_NAME):
            path = hf_hub_download(name, file, subfolder=subfolder, revision=commit, **hub)
    return read_unet(Path(path))


def checksums(unet: UNet2DModel) -> list[str]:
    """One for each precision, so that the right base is still known after it was rounded."""
    return [crc32(unet.state_dict(), dtype) for dtype in CHECKSUM_DTYPES]


def check_base(unet: UNet2DModel, config: Any) -> None:
    if config.base:
        checked_reference(config.base)
    if not any(crc32(unet.state_dict(), dtype) in config.base_checksums for dtype in CHECKSUM_DTYPES):
        wanted = config.base["id"] if config.base else "the base saved with it"
        raise ValueError(
            f"Wrong base model: this style was trained on {wanted} (checksum {config.base_checksums[0]}), and the "
            f"given weights differ (checksum {crc32(unet.state_dict(), torch.float32)}). Use the original base."
        )

"""The files of base models: fetching the one that a style names, and reading any."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from diffusers import UNet2DModel
from huggingface_hub import cached_assets_path, constants, hf_hub_download

from ..checks import explained
from ..files.writing import FOREVER, cannot_write, move_all, scratch_for
from ..models.adm import from_diffusers, from_openai
from ..models.weights import WEIGHTS_NAME, read_weights
from .hub_errors import asking_hub

OPENAI_FOLDER = "https://openaipublic.blob.core.windows.net/diffusion/jul-2021"

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
KNOWN_ADM = {"adm-256": "256x256_diffusion_uncond.pt", "adm-512": "512x512_diffusion.pt"}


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


def known_adm(name: str, cache_dir: str | Path | None = None, local_files_only: bool = False, **_: Any) -> Path:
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
    return folder / WEIGHTS_NAME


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


def download_base(reference: Any, **hub: Any) -> Path:
    """The file of its weights."""
    name, commit, subfolder = checked_reference(reference)
    with asking_hub(f"Cannot fetch the base model {name}", "Check the network, or use a self-contained style."):
        hf_hub_download(name, "config.json", subfolder=subfolder, revision=commit, **hub)
        return Path(hf_hub_download(name, WEIGHTS_NAME, subfolder=subfolder, revision=commit, **hub))


def fetch_base(reference: dict[str, str], **hub: Any) -> Path:
    """The weights of the base that a style names."""
    return known_adm(reference["id"], **hub) if reference["id"] in KNOWN_ADM else download_base(reference, **hub)

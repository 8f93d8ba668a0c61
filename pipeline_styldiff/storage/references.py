"""How a style names its base model, and downloading one from the Hub."""

import re
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

from ..models.weights import WEIGHTS_NAME
from .hub_errors import asking_hub

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
KNOWN_ADM = {"adm-256": "256x256_diffusion_uncond.pt", "adm-512": "512x512_diffusion.pt"}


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

"""Base models as users name them: a file, a folder, a Hub repository, or one of OpenAI's checkpoints."""

from pathlib import Path, PurePosixPath
from typing import Any

from diffusers import DDIMScheduler, UNet2DModel
from huggingface_hub import snapshot_download

from ..models.adm import is_adm_64
from ..models.weights import WEIGHTS_NAME
from .base_files import HUB_ID, KNOWN_ADM, known_adm, read_unet
from .hub_errors import asking_hub

# In order of preference. A whole pipeline keeps its model under unet/.
WEIGHT_PATTERNS = [
    f"{folder}{name}"
    for name in (WEIGHTS_NAME, "diffusion_pytorch_model.bin", "*.safetensors", "*.pt")
    for folder in ("", "unet/")
]
SCHEDULER_FILES = ["scheduler_config.json", "scheduler/scheduler_config.json"]
Reference = dict[str, str] | None


def weights_in(folder: Path, pattern: str) -> Path | None:
    files = sorted(folder.glob(pattern))
    if len(files) > 1:
        raise ValueError(f"{folder} holds several checkpoints ({', '.join(f.name for f in files)}). Name one of them.")
    return files[0] if files else None


def locate(source: str | Path, **hub: Any) -> tuple[Path, Path, Reference]:
    """A model's folder, its weights, and the reference by which a style may name it."""
    path = Path(source).expanduser()
    if path.is_file():
        return path.parent, path, None
    local = path.is_dir()
    if not local and (not HUB_ID.fullmatch(str(source)) or path.suffix in (".pt", ".safetensors")):
        raise FileNotFoundError(f"{source} is no file, folder or Hub id. Check the name.")
    for pattern in WEIGHT_PATTERNS:
        if not local:
            wanted = [pattern, str(PurePosixPath(pattern).with_name("config.json")), *SCHEDULER_FILES]
            with asking_hub(f"Cannot fetch the model {source}", "Check its name and the network."):
                path = Path(snapshot_download(str(source), allow_patterns=wanted, **hub))
        if file := weights_in(path, pattern):
            reference = {"id": str(source), "revision": path.name, "subfolder": pattern.rpartition("/")[0]}
            return path, file, reference if not local and file.name == WEIGHTS_NAME else None
    raise FileNotFoundError(f"{source} holds no ADM checkpoint and no UNet2DModel weights.")


def load_adm(
    source: str | Path = "adm-256", *, attention_head_dim: int = 64, use_new_attention_order: bool = False, **hub: Any
) -> UNet2DModel:
    """An ADM checkpoint as a `UNet2DModel`.

    Args:
        source: "adm-256" or "adm-512" for OpenAI's own file; or a file, folder or Hub repository, in OpenAI's
            format or the diffusers fork's.
        attention_head_dim: ADM's `num_head_channels`. The weights do not show it; the fork's config does.
        use_new_attention_order: ADM's flag of that name, which the weights do not show either.
        hub: `revision`, `token`, `cache_dir` and `local_files_only`.
    """
    if source in KNOWN_ADM:
        return read_unet(known_adm(str(source), **hub))
    return read_unet(locate(source, **hub)[1], attention_head_dim, use_new_attention_order)


def open_base(source: str, head_dim: int, new_order: bool) -> tuple[UNet2DModel, DDIMScheduler, Reference]:
    """A base to train on, with its noise schedule. Without a scheduler file, that is the one OpenAI trained with."""
    schedule: dict[str, Any] = {}
    reference: Reference = {"id": source}
    if source in KNOWN_ADM:
        unet = read_unet(known_adm(source))
    else:
        folder, file, reference = locate(source)
        unet = read_unet(file, head_dim, new_order)
        if is_adm_64(unet.config):
            schedule = {"beta_schedule": "squaredcos_cap_v2"}  # diffusers' name for ADM's cosine schedule
        for name in SCHEDULER_FILES:
            if (folder / name).is_file():
                schedule = DDIMScheduler.load_config(folder / name)
    kept = ("num_train_timesteps", "beta_start", "beta_end", "beta_schedule", "trained_betas", "prediction_type")
    scheduler = DDIMScheduler(clip_sample=False, **{key: schedule[key] for key in kept if key in schedule})
    pixels = unet.config.in_channels == 3 and unet.config.out_channels in (3, 6)
    if not pixels or scheduler.config.prediction_type != "epsilon":
        raise ValueError(f"{source} cannot be a base: it must be a model of RGB pixels that predicts noise.")
    return unet, scheduler, reference

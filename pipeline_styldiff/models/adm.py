"""OpenAI's ADM weights (Dhariwal and Nichol, 2021) as a diffusers `UNet2DModel`."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from diffusers import UNet2DModel
from diffusers.models.embeddings import Timesteps
from torch import Tensor, nn

from .weights import Weights, load_exactly

ADM_SETTINGS = {
    "downsample_type": "resnet",
    "upsample_type": "resnet",
    "resnet_time_scale_shift": "scale_shift",
    "time_embedding_type": "positional",
    "norm_eps": 1e-5,
    "flip_sin_to_cos": True,
    "freq_shift": 0,
    "attn_norm_num_groups": 32,
}
FOUR_HEADED = {  # (widths, input channels): name
    ((256, 256, 512, 768, 1024), 3): "128 px model",
    ((192, 192, 384, 384, 768, 768), 6): "256 px upsampler",
}
ADM_OUTER_NAMES = {
    "time_embed.0": "time_embedding.linear_1",
    "time_embed.2": "time_embedding.linear_2",
    "label_emb": "class_embedding",
    "input_blocks.0.0": "conv_in",
    "middle_block.0": "mid_block.resnets.0",
    "middle_block.1": "mid_block.attentions.0",
    "middle_block.2": "mid_block.resnets.1",
    "out.0": "conv_norm_out",
    "out.2": "conv_out",
}
ADM_INNER_NAMES = {
    "in_layers.0": "norm1",
    "in_layers.2": "conv1",
    "emb_layers.1": "time_emb_proj",
    "out_layers.0": "norm2",
    "out_layers.3": "conv2",
    "skip_connection": "conv_shortcut",
    "norm": "group_norm",
    "proj_out": "to_out.0",
}


def build_unet(config: Mapping[str, Any], weights: Weights) -> UNet2DModel:
    """A frozen float32 model that holds exactly `weights`."""
    with torch.device("meta"):
        unet = UNet2DModel.from_config({key: value for key, value in config.items() if not key.startswith("_")})
        hidden, sinusoid = weights["time_embedding.linear_1.weight"].shape
        if sinusoid != unet.time_embedding.linear_1.in_features:
            # ADM at 512 px has a sinusoid wider than its first block, which no config can say.
            unet.time_proj = Timesteps(sinusoid, unet.config.flip_sin_to_cos, unet.config.freq_shift)
            unet.time_embedding.linear_1 = nn.Linear(sinusoid, hidden)
    load_exactly(unet, {name: weight.float() for name, weight in weights.items()})
    return unet.eval().requires_grad_(False)


def split_qkv(prefix: str, kind: str, fused: Tensor, head_dim: int, new_order: bool) -> Weights:
    """Rows run (3, heads, head size) in the new order, and (heads, 3, head size) in the legacy one."""
    if len(fused) % (3 * head_dim):
        raise ValueError(f"attention_head_dim {head_dim} does not divide the {len(fused) // 3} channels of {prefix}")
    parts = fused.chunk(3) if new_order else [p.flatten(0, 1) for p in fused.unflatten(0, (-1, 3, head_dim)).unbind(1)]
    return {f"{prefix}.to_{letter}.{kind}": part.contiguous() for letter, part in zip("qkv", parts, strict=True)}


def adm_layout(weights: Weights) -> tuple[dict[str, Any], dict[str, str]]:
    """The architecture that the weights show, and diffusers' name for each of ADM's blocks."""
    for name in ("time_embed.0.weight", "input_blocks.0.0.weight", "out.2.weight"):
        if name not in weights:
            raise ValueError(f"it has no tensor {name}")
    modules = {match[0] for name in weights if (match := re.match(r"output_blocks\.\d+\.[12]\.in_layers", name))}
    levels = len(modules) + 1  # every level but the last ends in an upsampling block
    per_level = len({name.split(".")[1] for name in weights if name.startswith("output_blocks.")}) // levels
    if levels == 1 and any(".op." in name for name in weights):
        raise ValueError("it was made without resblock_updown, unlike OpenAI's ImageNet models")

    names, widths, attention = dict(ADM_OUTER_NAMES), [], []
    for level in range(levels):
        first = 1 + level * per_level
        widths.append(len(weights[f"input_blocks.{first}.0.in_layers.2.weight"]))
        attention.append(f"input_blocks.{first}.1.qkv.weight" in weights)
        up = levels - 1 - level
        for i in range(per_level):
            down_block, up_block = f"input_blocks.{first + i}", f"output_blocks.{up * per_level + i}"
            last = i == per_level - 1
            names[f"{down_block}.0"] = f"down_blocks.{level}." + ("downsamplers.0" if last else f"resnets.{i}")
            names[f"{down_block}.1"] = f"down_blocks.{level}.attentions.{i}"
            names[f"{up_block}.0"] = f"up_blocks.{up}.resnets.{i}"
            names[f"{up_block}.1"] = f"up_blocks.{up}.attentions.{i}"
            names[f"{up_block}.{1 + attention[-1]}"] = f"up_blocks.{up}.upsamplers.0"

    config = {
        "in_channels": weights["input_blocks.0.0.weight"].shape[1],
        "out_channels": len(weights["out.2.weight"]),
        "block_out_channels": widths,
        "layers_per_block": per_level - 1,
        "down_block_types": ["AttnDownBlock2D" if has else "ResnetDownsampleBlock2D" for has in attention],
        "up_block_types": ["AttnUpBlock2D" if has else "ResnetUpsampleBlock2D" for has in reversed(attention)],
        "time_embedding_dim": len(weights["time_embed.0.weight"]),
        "num_class_embeds": len(weights["label_emb.weight"]) if "label_emb.weight" in weights else None,
        "sample_size": 2 ** (levels + 2),
    }
    return config, names


def is_adm_64(config: Mapping[str, Any]) -> bool:
    """OpenAI's 64 px model. Alone among theirs, it has a cosine schedule and the new attention order."""
    shape = tuple(config["block_out_channels"]), config["layers_per_block"], config["num_class_embeds"]
    return shape == ((192, 384, 576, 768), 3, 1000)


def check_heads(config: Mapping[str, Any]) -> None:
    """A `UNet2DModel` has heads of one size. These models have 4 at every width, which their weights do not show."""
    shape = tuple(config["block_out_channels"]), config["in_channels"]
    if name := FOUR_HEADED.get(shape):
        raise ValueError(f"it is OpenAI's {name}, whose 4 heads at every width diffusers cannot build; use adm-256")


def from_openai(weights: Weights, head_dim: int, new_order: bool) -> UNet2DModel:
    config, names = adm_layout(weights)
    check_heads(config)
    new_order = new_order or is_adm_64(config)
    renamed: Weights = {}
    for name, weight in weights.items():
        block = next((block for block in names if name.startswith(f"{block}.")), None)
        if block is None:
            raise ValueError(f"the tensor {name} is not part of the model")
        layer, _, kind = name.removeprefix(f"{block}.").rpartition(".")
        weight = weight.squeeze(2) if weight.ndim == 3 else weight  # attention's 1-D convolutions are linear layers
        if layer == "qkv":
            renamed |= split_qkv(names[block], kind, weight, head_dim, new_order)
        else:
            renamed[".".join(filter(None, (names[block], ADM_INNER_NAMES.get(layer, layer), kind)))] = weight
    return build_unet(config | ADM_SETTINGS | {"attention_head_dim": head_dim}, renamed)


def from_diffusers(config: dict[str, Any], weights: Weights) -> UNet2DModel:
    """A stock model, or ADM in the format of the diffusers fork, whose q, k and v are thirds of the legacy tensor."""
    config, weights = dict(config), dict(weights)
    if config.pop("attention_legacy_order", False):
        for name in [name for name in weights if ".to_q." in name]:
            prefix, kind = name.split(".to_q.")
            fused = torch.cat([weights[f"{prefix}.to_{letter}.{kind}"] for letter in "qkv"])
            weights |= split_qkv(prefix, kind, fused, config["attention_head_dim"], new_order=False)
    if config.get("time_embedding_type") == "adm":
        check_heads(config)
        config |= ADM_SETTINGS
    # Early releases of diffusers, which most pixel-space models date from, named attention's layers otherwise.
    for old, new in {"query": "to_q", "key": "to_k", "value": "to_v", "proj_attn": "to_out.0"}.items():
        weights = {name.replace(f".{old}.", f".{new}."): weight for name, weight in weights.items()}
    return build_unet(config, weights)


def needs_conversion(config: Mapping[str, Any]) -> bool:
    """Whether a model with this config is ADM, which stock diffusers may read wrongly."""
    fork = config.get("time_embedding_type") == "adm" or config.get("attention_legacy_order")
    return bool(fork or config.get("resnet_time_scale_shift") == "scale_shift")

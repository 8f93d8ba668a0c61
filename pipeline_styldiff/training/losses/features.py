"""Frozen networks and other features through which losses see a picture."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.utils import cached_file

from ...checks import explained
from ...imaging.filters import chroma, rescale
from ...models.weights import read_weights
from ...storage.hub_errors import asking_hub

PATCH = 5
IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
VGG_URL = "https://download.pytorch.org/models/vgg19-dcbb9e9d.pth"


def standardised(x: Tensor, preprocessing: dict[str, Any]) -> Tensor:
    mean, deviation = (x.new_tensor(preprocessing[key]).view(1, 3, 1, 1) for key in ("image_mean", "image_std"))
    return (x * 0.5 + 0.5 - mean) / deviation


def quiet_transformers() -> None:
    """Its `disable_progress_bar` would hide the Hub's downloads too."""
    transformers.logging.set_verbosity_error()
    transformers.logging.set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **options | {"disable": True}))


class Projector:
    """The paper's E (Eq. 11): a CLIP or DINOv2 image encoder. It is run layer by layer, so that it can stop early."""

    def __init__(self, name: str) -> None:
        quiet_transformers()
        with asking_hub(f"Cannot load the projector {name}", "Name a CLIP or DINOv2 model, and check the network."):
            config = transformers.AutoConfig.from_pretrained(name)
            self.clip = config.model_type in ("clip", "clip_vision_model")
            if not self.clip and config.model_type != "dinov2":
                raise ValueError(f"it is a {config.model_type} model")
            if config.model_type == "clip":
                config.vision_config.projection_dim = config.projection_dim
                config = config.vision_config
            kind: Any = transformers.CLIPVisionModelWithProjection if self.clip else transformers.Dinov2Model
            # On sequences this short, plain attention has the faster backward pass.
            self.model, report = kind.from_pretrained(
                name, config=config, attn_implementation="eager", dtype=torch.float32, output_loading_info=True
            )
            if report["missing_keys"]:
                raise ValueError(f"it lacks {min(report['missing_keys'])}")
            self.preprocessing = json.loads(Path(str(cached_file(name, "preprocessor_config.json"))).read_bytes())
        self.model.eval().requires_grad_(False)
        self.body = self.model.vision_model if self.clip else self.model
        self.depth, self.patch_size = config.num_hidden_layers, config.patch_size
        size = self.preprocessing.get("crop_size") or config.image_size
        self.size = size["height"] if isinstance(size, dict) else size

    def to(self, device: torch.device, dtype: torch.dtype) -> "Projector":
        self.model.to(device, dtype)
        return self

    def layers(self, x: Tensor, size: int | None = None, depth: int | None = None) -> list[Tensor]:
        """The tokens after each layer, class token first: (n, 1 + patches, width)."""
        side = size or self.size
        x = standardised(rescale(x.expand(-1, 3, -1, -1), (side, side)), self.preprocessing).to(self.model.dtype)
        if self.clip:
            tokens = self.body.pre_layrnorm(self.body.embeddings(x, interpolate_pos_encoding=True))
        else:
            tokens = self.body.embeddings(x)
        layers = []
        for layer in self.body.encoder.layers[:depth] if self.clip else self.body.encoder.layer[:depth]:
            tokens = layer(tokens, None) if self.clip else layer(tokens)
            layers.append(tokens)
        return layers

    def pooled(self, last_layer: Tensor) -> Tensor:
        """The embedding, of length 1."""
        token = last_layer[:, 0]
        token = (
            self.model.visual_projection(self.body.post_layernorm(token)) if self.clip else self.body.layernorm(token)
        )
        return F.normalize(token.float(), dim=-1)

    def embed(self, x: Tensor, size: int | None = None) -> Tensor:
        return self.pooled(self.layers(x, size)[-1])


class Vgg(nn.Module):
    """VGG-19 up to relu5_1, from weights in torchvision's format."""

    FIRST_OF_BLOCK = (0, 5, 10, 19, 28)
    CONVOLUTIONS = (0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25, 28)

    def __init__(self, file: str | None = None) -> None:
        super().__init__()
        self.name = f"VGG-19 ({Path(file or VGG_URL).name})"
        with explained(f"Cannot load VGG-19 from {file or VGG_URL}", "Pass a copy of torchvision's weights as --vgg."):
            weights = (
                read_weights(Path(file)) if file else torch.hub.load_state_dict_from_url(VGG_URL, weights_only=True)
            )
            for i in self.CONVOLUTIONS:
                self.register_buffer(f"weight{i}", weights[f"features.{i}.weight"].float())
                self.register_buffer(f"bias{i}", weights[f"features.{i}.bias"].float())

    def forward(self, x: Tensor) -> list[Tensor]:
        """relu1_1 to relu5_1, each as (n, positions, channels)."""
        x, layers = standardised(x, IMAGENET), []
        for i in self.CONVOLUTIONS:
            x = F.max_pool2d(x, 2) if i in self.FIRST_OF_BLOCK[1:] else x
            x = F.conv2d(x, self.get_buffer(f"weight{i}"), self.get_buffer(f"bias{i}"), padding=1).relu()
            if i in self.FIRST_OF_BLOCK:
                layers.append(x.flatten(2).mT.float())
        return layers


def pick(vectors: Tensor, count: int) -> Tensor:
    """`count` random ones of (..., vectors, width)."""
    return vectors.index_select(-2, torch.randint(vectors.shape[-2], (count,), device=vectors.device))


def patches(x: Tensor, count: int) -> Tensor:
    """`count` raw patches from random places in each picture: (n, count, 75)."""
    batch, _, height, width = x.shape
    row, column = (torch.randint(side - PATCH + 1, (batch, count, 1), device=x.device) for side in (height, width))
    picture = torch.arange(batch, device=x.device).view(-1, 1, 1)
    span = torch.arange(PATCH, device=x.device)
    places = (picture * height + row) * width + column + (span[:, None] * width + span).flatten()
    return x.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, places.flatten()).view(batch, count, -1)


class TextureFeatures:
    """Local descriptions of square crops: raw patches at three scales, and the projector's tokens at two."""

    SCALES = (1, 3, 6)
    DEPTHS = (3 / 12, 6 / 12, 10 / 12)
    REDUCTION = 2.3  # the projector sees crops this much smaller, so its tokens span whole strokes
    CLOSE_DEPTHS = (1 / 12, 2 / 12)  # it also sees them at about their own size, through its first layers only
    WEIGHTS = (1.3, 0.8, 0.8, 1.8, 1.8, 1.8, 2.5, 2.5)  # of each kind of feature, in that order
    PATCHES_EACH = 512

    def __init__(self, projector: Projector, resolution: int, wide_colour: float = 1.0) -> None:
        """`wide_colour` is the share of the gradient on colour that the reduced view keeps. That view knows things,
        such as flowers, and would put their colours wherever it can."""
        self.projector, self.wide_colour = projector, wide_colour
        patch = projector.patch_size
        self.size, self.close_size = (max(2, round(resolution / k / patch)) * patch for k in (self.REDUCTION, 1))
        self.depths, self.close_depths = (
            [max(1, round(share * projector.depth)) for share in shares] for shares in (self.DEPTHS, self.CLOSE_DEPTHS)
        )

    def __call__(self, x: Tensor, *, embed: bool = False) -> tuple[list[Tensor], Tensor | None]:
        """One (n, vectors, width) tensor for each kind of feature, and on request the embeddings."""
        wide = x + (1 - self.wide_colour) * chroma(x.detach() - x)
        layers = self.projector.layers(wide, self.size, None if embed else max(self.depths))
        features = [patches(F.avg_pool2d(x, scale), self.PATCHES_EACH) for scale in self.SCALES]
        features += [layers[depth - 1][:, 1:].float() for depth in self.depths]
        close = self.projector.layers(x, self.close_size, max(self.close_depths))
        features += [close[depth - 1][:, 1:].float() for depth in self.close_depths]
        return features, self.projector.pooled(layers[-1]) if embed else None

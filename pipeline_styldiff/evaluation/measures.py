"""The measures. docs/evaluation.md defines each. The two judges must never be part of a loss."""

import dataclasses
import functools
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ..checks import explained, install_advice
from ..imaging.pictures import to_tensor
from ..storage.hub_errors import asking_hub
from ..training.losses.distances import content_loss, gram, moment_loss
from ..training.losses.features import Projector, Vgg, quiet_transformers
from . import Networks

JUDGE_DEPTH = 4
Pairs = Sequence[tuple[Image.Image, Image.Image]]  # (photo, result)


@dataclasses.dataclass(frozen=True)
class Measure:
    network: str  # or the method, where there is no network
    of: Callable[[Image.Image, Pairs], float]  # (painting, pairs) -> their figure


def grey(picture: Image.Image) -> np.ndarray:
    return np.asarray(picture.convert("L"), np.float32) / 255


def against_photo(name: str, compare: Callable[[Image.Image, Image.Image], Any]) -> Measure:
    return Measure(name, lambda _, pairs: statistics.fmean(float(compare(result, photo)) for photo, result in pairs))


def against_painting(name: str, describe: Callable[[Image.Image], Any], compare: Callable[[Any, Any], Any]) -> Measure:
    def mean(painting: Image.Image, pairs: Pairs) -> float:
        wanted = describe(painting)
        return statistics.fmean(float(compare(describe(result), wanted)) for _, result in pairs)

    return Measure(name, mean)


def similarity(name: str, **window: Any) -> Measure:
    with explained("SSIM needs scikit-image", install_advice("evaluate")):
        from skimage.metrics import structural_similarity
    return against_photo(name, lambda a, b: structural_similarity(grey(a), grey(b), data_range=1, **window))


def encoder(name: str, clip: bool, device: torch.device) -> Projector:
    projector = Projector(name).to(device, torch.float32)
    if projector.clip != clip:
        raise ValueError(f"{name} is not a {'CLIP' if clip else 'DINOv2'} model.")
    return projector


def as_input(picture: Image.Image, projector: Projector) -> Tensor:
    return to_tensor(picture.resize((projector.size,) * 2, Image.Resampling.BICUBIC)).to(projector.model.device)


def cosine(name: str, clip: bool, device: torch.device) -> Measure:
    projector = encoder(name, clip, device)
    return against_painting(name, lambda picture: projector.embed(as_input(picture, projector))[0], torch.dot)


def subject(name: str, device: torch.device) -> Measure:
    judge = encoder(name, False, device)

    def places(picture: Image.Image) -> Tensor:
        return judge.body.layernorm(judge.layers(as_input(picture, judge))[-1])[0, 1:]

    return against_photo(name, lambda result, photo: F.cosine_similarity(places(result), places(photo)).mean())


def texture_judge(name: str, device: torch.device) -> Callable[[Image.Image], Tensor]:
    """It gives a Gram matrix for each layer."""
    quiet_transformers()
    with asking_hub(f"Cannot load the judge {name}", "Check its name and the network."):
        judge = transformers.ViTModel.from_pretrained(name, num_hidden_layers=JUDGE_DEPTH, add_pooling_layer=False)
    judge.to(device).eval()

    def texture(picture: Image.Image) -> Tensor:
        x = torch.from_numpy(grey(picture)).to(device)
        x = (x - x.mean()) * 0.4 / (x.std() + 1e-6)  # so that a tint or more contrast counts for nothing
        states = judge(x.repeat(1, 3, 1, 1), interpolate_pos_encoding=True, output_hidden_states=True).hidden_states
        return torch.cat([gram(F.normalize(tokens[:, 1:], dim=2)) for tokens in states[1:]])

    return texture


def brushwork(name: str, device: torch.device) -> Measure:
    texture = texture_judge(name, device)

    def closed_share(painting: Image.Image, pairs: Pairs) -> float:
        wanted = texture(painting)
        before, after = (
            sum(float(torch.linalg.matrix_norm(texture(picture) - wanted).sum()) for picture in side)
            for side in zip(*pairs, strict=True)
        )
        return 1 - after / before if before else 0.0

    return Measure(name, closed_share)


def ghost(painting: Image.Image, pairs: Pairs) -> float:
    """The correlation of the painting with what a straight-line fit to the photo leaves of the result."""
    wanted, correlations = grey(painting).ravel(), []
    for photo, result in pairs:
        x, y = (torch.from_numpy(values - values.mean()).ravel() for values in (grey(photo), grey(result)))
        residual = y - x * x.dot(y) / x.dot(x).clamp_min(1e-9)
        correlations.append(
            float(F.cosine_similarity(residual, torch.from_numpy(wanted - wanted.mean()), dim=0, eps=1e-3))
        )
    return statistics.fmean(correlations)


def lpips() -> Measure:
    with explained("LPIPS cannot be had", f"It needs the network once, and an extra. {install_advice('lpips')}"):
        from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity

        metric = LearnedPerceptualImagePatchSimilarity(net_type="alex")
    return against_photo("AlexNet, by torchmetrics", lambda a, b: metric(to_tensor(a), to_tensor(b)))


def measure_builders(networks: Networks, device: torch.device) -> dict[str, Callable[[], Measure]]:
    vgg = functools.cache(lambda: Vgg(networks.vgg).to(device))

    def layers(picture: Image.Image) -> list[Tensor]:
        return vgg()(to_tensor(picture).to(device))

    return {
        "structure": lambda: similarity("luma, 7 x 7 windows"),
        "subject": lambda: subject(networks.subject_judge, device),
        "likeness": lambda: cosine(networks.dino, False, device),
        "brushwork": lambda: brushwork(networks.judge, device),
        "ghost": lambda: Measure("luma", ghost),
        "ssim": lambda: similarity("luma, Gaussian windows", gaussian_weights=True, use_sample_covariance=False),
        "clip_score": lambda: cosine(networks.clip, True, device),
        "style_loss": lambda: against_painting(vgg().name, layers, moment_loss),
        "content_loss": lambda: against_photo(vgg().name, lambda a, b: content_loss(layers(a), layers(b))),
        "lpips": lpips,
    }

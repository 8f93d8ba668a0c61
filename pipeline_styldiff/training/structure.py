"""The loss that keeps the photo's subject."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..pixels import blur, luma
from .losses import ssim

COARSE = {3: 1.5, 10: 1.5}  # reduction: weight
EMPHASIS = 1.5
RESPONSE = 0.04


class Structure(nn.Module):
    """SSIM at three scales, under a weight that rises and falls until the finest is near `faithfulness`.

    Under a fixed weight, a strongly patterned painting swallows the subject and a smooth one only tints it. The
    weight has a ceiling, since some paintings could reach the mark only by giving up their strokes.
    """

    weight: Tensor

    def __init__(self, faithfulness: float) -> None:
        super().__init__()
        self.faithfulness = faithfulness
        self.most = 2.7 * faithfulness / (1 - faithfulness)
        self.register_buffer("weight", torch.tensor(1.0))

    def forward(self, results: Tensor, photos: Tensor) -> Tensor:
        results, photos = luma(results), luma(photos)
        fine = ssim(results, photos)
        self.weight.mul_((RESPONSE * (self.faithfulness - fine.detach())).exp()).clamp_(self.most / 100, self.most)
        # Strokes drown a subject of little contrast, so the coarse scales ask for more than the photo has.
        shapes = torch.lerp(blur(photos, 48), photos, EMPHASIS).clamp(-1, 1)
        coarse = sum(w * (1 - ssim(F.avg_pool2d(results, k), F.avg_pool2d(shapes, k))) for k, w in COARSE.items())
        return self.weight.clone() * (1 - fine + coarse)

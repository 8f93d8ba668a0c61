"""The loss that keeps the photo's subject."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...imaging.filters import blur, luma
from ...imaging.tones import through_curve
from .distances import ssim

COARSE = {3: 1.5, 10: 1.5}  # reduction: weight
EMPHASIS = 1.5
TONE, TONE_CELL = 5, 16
USUAL_DETAIL, FOR_DETAIL = 0.04, 0.65
RESPONSE = 0.04
TARGET_SLOPE = 0.2  # how far the SSIM target falls each time the weight grows e-fold


def tone_curve(photos: Sequence[Tensor], paintings: Sequence[Tensor]) -> Tensor:
    """Where each broad tone of a photo belongs among the painting's.

    Matched histograms alone would merge the tones that the painting has little of, and the sea with the sky. So two
    straight lines are mixed in: one across the painting's range, and one from black to white.
    """
    seen, own = (
        torch.cat([F.avg_pool2d(luma(x), TONE_CELL).flatten() for x in pictures]).sort().values
        for pictures in (photos, paintings)
    )
    tones = torch.linspace(-1, 1, 33, device=own.device)
    matched = own.quantile(0.02 + 0.94 * torch.searchsorted(seen, tones) / len(seen))
    return 0.4 * matched + 0.4 * matched[0].lerp(matched[-1], tones / 2 + 0.5) + 0.2 * tones


def detail_weights(photos: Tensor) -> Tensor:
    """Above 1 for faces, lettering and edges, and below 1 where it is flat: there SSIM would forbid any stroke."""
    detail = blur((photos - blur(photos, 8)).abs(), 12)
    return torch.lerp(torch.ones_like(detail), 2 * detail / (detail + USUAL_DETAIL), FOR_DETAIL)


class Structure(nn.Module):
    """SSIM at three scales, under a weight that rises and falls until the finest is near `faithfulness`.

    Under a fixed weight, a strongly patterned painting swallows the subject and a smooth one only tints it. The
    SSIM target is lowered as the weight grows, since some paintings could reach it only by losing their strokes.
    With a `tone_curve`, broad tones are held to it.
    """

    weight: Tensor

    def __init__(self, faithfulness: float, tones: Tensor | None = None, slope: float = TARGET_SLOPE) -> None:
        super().__init__()
        self.faithfulness, self.tones, self.slope = faithfulness, tones, slope
        self.usual = 1.35 * faithfulness / (1 - faithfulness)
        self.register_buffer("weight", torch.tensor(1.0))

    def forward(self, results: Tensor, photos: Tensor) -> Tensor:
        results, photos = luma(results), luma(photos)
        weights = detail_weights(photos)
        fine = ssim(results, photos, weights)
        target = self.faithfulness - self.slope * (self.weight / self.usual).log()
        self.weight.mul_((RESPONSE * (target - fine.detach())).exp()).clamp_(self.usual / 100, self.usual * 10)
        # Strokes drown a subject of little contrast, so the coarse scales ask for more than the photo has.
        shapes, tone = torch.lerp(blur(photos, 48), photos, EMPHASIS), results.new_zeros(())
        if self.tones is not None:
            broad = blur(photos, 2 * TONE_CELL)
            shapes = shapes + through_curve(broad, self.tones) - broad
            wanted = through_curve(F.avg_pool2d(photos, TONE_CELL), self.tones)
            tone = F.mse_loss(F.avg_pool2d(results, TONE_CELL), wanted)
        shapes = shapes.clamp(-1, 1)
        coarse = sum(
            w * (1 - ssim(F.avg_pool2d(results, k), F.avg_pool2d(shapes, k), weights)) for k, w in COARSE.items()
        )
        return self.weight.clone() * (1 - fine + coarse) + TONE * tone

"""Measuring results against their photos and paintings. `report.evaluate_all` is the way in."""

from dataclasses import dataclass

MEASURES = (
    *("structure", "subject", "likeness", "brushwork", "ghost"),
    *("ssim", "clip_score", "style_loss", "content_loss", "lpips"),
)


@dataclass(frozen=True)
class Networks:
    clip: str = "openai/clip-vit-base-patch32"
    dino: str = "facebook/dinov2-small"
    judge: str = "google/vit-base-patch16-224"
    subject_judge: str = "facebook/dinov2-base"
    vgg: str | None = None

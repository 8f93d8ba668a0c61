"""Making an instant style from paintings."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..files.finding import find_pictures
from ..files.reading import open_picture
from ..imaging.paintings import check_painting_count, checked_painting, lack_of, without_frame
from ..imaging.pictures import unbatch
from ..imaging.swatches import pooled_swatches, swatches_of
from ..models.face_finder import usual_finder
from ..models.finder_network import FINDER_CELL
from ..options import PaintingOptions
from ..painters.instant import InstantPainter
from ..patches.framing import WALL_BELOW, frame_shares, well_lit
from ..patches.stock import at_style_size, stock_of, stored_tensors, style_side
from .style import Style

NO_DIFFUSION = ("base", "t_trans", "num_inversion_steps", "num_inference_steps", "t_remov", "num_removal_steps")


def each_painting(sources: Any) -> Iterator[Any]:
    for source in unbatch(sources):
        yield from find_pictures(Path(source).expanduser()) if isinstance(source, str | os.PathLike) else [source]


def canvas_of(painting: Image.Image, crop: Any) -> Image.Image:
    """Without a `crop`, what lies inside its frame and its mount. What is see-through counts as white paper."""
    if painting.mode == "RGBA":
        painting = Image.alpha_composite(Image.new("RGBA", painting.size, "white"), painting).convert("RGB")
    if crop is not None:
        return without_frame(painting, np.atleast_1d(crop).tolist())
    canvas = painting
    for _ in ("frame", "mount"):
        shares = frame_shares(canvas)
        if not any(shares) or lack_of(inside := without_frame(canvas, shares)):
            break
        canvas = inside
    on_a_wall = canvas.width * canvas.height < WALL_BELOW * painting.width * painting.height
    return well_lit(canvas) if on_a_wall else canvas


@torch.no_grad()
def instant_style(sources: Any, options: PaintingOptions) -> Style:
    """`sources` are pictures, files or folders."""
    paintings, stocks, swatches = list(each_painting(sources)), [], []
    check_painting_count(len(paintings))
    with torch.autocast("cpu", enabled=False):
        for number, source in enumerate(paintings, 1):
            name = source if isinstance(source, Path) else f"Painting {number}" if paintings[1:] else "The painting"
            canvas = checked_painting(canvas_of(open_picture(source), options.style_crop), name)
            x = at_style_size(canvas, options.style_size, len(paintings))
            stocks.append(stock_of(x, usual_finder(), FINDER_CELL))
            swatches.append(swatches_of(canvas, style_side(canvas, options.style_size)))
    surface = pooled_swatches(swatches)
    config = {"method": InstantPainter.method, "faithfulness": float(options.faithfulness), "base_checksums": []}
    config |= {"preserve_faces": 1.0, "preserve_detail": 1.0} | surface.settings() | dict.fromkeys(NO_DIFFUSION)
    return Style.assemble(config, stored_tensors(stocks) | surface.tensors())

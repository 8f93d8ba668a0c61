"""The pictures that training learns from."""

import hashlib
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from ..finding import find_pictures
from ..images import load_picture
from ..pixels import at_short_side

MAX_PAINTINGS = 64


def without_frame(painting: Image.Image, crop: Sequence[float]) -> Image.Image:
    """`crop` is the share to cut from every side, or from the left, top, right and bottom."""
    left, top, right, bottom = list(crop) * 4 if len(crop) == 1 else crop if len(crop) == 4 else [-1] * 4
    width, height = painting.size
    if not (min(left, top, right, bottom) >= 0 and left + right < 0.95 and top + bottom < 0.95):
        raise ValueError(
            f"--style_crop is {' '.join(map(str, crop))}. Give the share to cut from each side, such as "
            "0.05, or four shares (left, top, right, bottom) that leave some of it."
        )
    return painting.crop(
        (int(left * width), int(top * height), width - int(right * width), height - int(bottom * height))
    )


def painting_files(paths: Sequence[Path]) -> list[Path]:
    files = [file for path in paths for file in find_pictures(path)]
    if len(files) > MAX_PAINTINGS:
        raise ValueError(
            f"--style names {len(files)} paintings, and the limit is {MAX_PAINTINGS}. Choose the most alike."
        )
    return files


def load_paintings(paths: Sequence[Path], crop: Sequence[float], side: int) -> list[Tensor]:
    return [at_short_side(without_frame(load_picture(file), crop), side) for file in painting_files(paths)]


def load_photos(folder: Path, count: int, side: int, seed: int, outside: Path) -> list[Tensor]:
    files = find_pictures(folder, outside=outside)
    if len(files) > count:
        files = random.Random(seed).sample(files, count)
    return [at_short_side(load_picture(file, enough=2 * side), side) for file in files]


def digest(pictures: Iterable[Tensor]) -> str:
    total = hashlib.sha256()
    for picture in pictures:
        total.update(picture.contiguous().numpy().data)
    return total.hexdigest()[:16]


def draw(low: int, high: int) -> int:
    """From `low` to `high`, both included."""
    return int(torch.randint(low, high + 1, ()))


def random_crops(pictures: Sequence[Tensor], count: int, size: int) -> Tensor:
    """Half are mirrored. Positions are drawn past the edges and pushed back, or the middle would count most."""
    crops = []
    for _ in range(count):
        picture = pictures[draw(0, len(pictures) - 1)]
        top, left = (min(max(draw(-size // 3, side - size + size // 3), 0), side - size) for side in picture.shape[2:])
        crop = picture[:, :, top : top + size, left : left + size]
        crops.append(crop.flip(3) if draw(0, 1) else crop)
    return torch.cat(crops)


def centre_crop(x: Tensor, height: int, width: int) -> Tensor:
    top, left = (x.shape[2] - height) // 2, (x.shape[3] - width) // 2
    return x[:, :, top : top + height, left : left + width]

"""The pictures that training learns from."""

import hashlib
import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..files.finding import find_pictures
from ..files.reading import load_picture
from ..imaging.paintings import check_painting_count, checked_painting, without_frame
from ..imaging.pictures import at_short_side
from ..imaging.swatches import Swatches, pooled_swatches, swatches_of


def painting_files(paths: Sequence[Path]) -> list[Path]:
    files = [file for path in paths for file in find_pictures(path)]
    if paths:
        check_painting_count(len(files))
    return files


def each_scan(paths: Sequence[Path], crop: Sequence[float], side: int) -> Iterator[Image.Image]:
    return (checked_painting(without_frame(load_picture(x), crop), x, side) for x in painting_files(paths))


def load_paintings(paths: Sequence[Path], crop: Sequence[float], side: int) -> list[Tensor]:
    return [at_short_side(scan, side) for scan in each_scan(paths, crop, side)]


def load_swatches(paths: Sequence[Path], crop: Sequence[float], side: int) -> Swatches:
    return pooled_swatches([swatches_of(scan, side) for scan in each_scan(paths, crop, side)])


def load_photo(file: str | Path, side: int) -> Tensor:
    return at_short_side(load_picture(file, enough=2 * side), side)


def load_photos(folder: Path, count: int, side: int, seed: int, outside: Path) -> list[Tensor]:
    files = find_pictures(folder, outside=outside)
    if len(files) > count:
        files = random.Random(seed).sample(files, count)
    return [load_photo(file, side) for file in files]


def digest(pictures: Iterable[Tensor]) -> str:
    total = hashlib.sha256()
    for picture in pictures:
        total.update(picture.contiguous().numpy().data)
    return total.hexdigest()[:16]


def draw(low: int, high: int, generator: torch.Generator | None = None) -> int:
    """From `low` to `high`, both included."""
    return int(torch.randint(low, high + 1, (), generator=generator))


def random_crops(pictures: Sequence[Tensor], count: int, size: int, generator: torch.Generator | None = None) -> Tensor:
    """Half are mirrored. Positions are drawn past the edges and pushed back, or the middle would count most."""
    crops = []
    for _ in range(count):
        picture = pictures[draw(0, len(pictures) - 1, generator)]
        last = [side - size for side in picture.shape[2:]]
        top, left = (min(max(draw(-size // 3, end + size // 3, generator), 0), end) for end in last)
        crop = picture[:, :, top : top + size, left : left + size]
        crops.append(crop.flip(3) if draw(0, 1, generator) else crop)
    return torch.cat(crops)


def centre_crop(x: Tensor, height: int, width: int) -> Tensor:
    top, left = (x.shape[2] - height) // 2, (x.shape[3] - width) // 2
    return x[:, :, top : top + height, left : left + width]


def seed_at(*place: int) -> int:
    """Randomness depends on the place in the run alone, so a resumed run draws what an unbroken one does."""
    return int(np.random.SeedSequence(place).generate_state(1)[0])

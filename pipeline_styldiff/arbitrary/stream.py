"""Random crops from a folder of any size. Only the file names and a few reduced pictures are kept in memory."""

import functools
import hashlib
import random
import sys
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from tqdm.auto import tqdm

from ..finding import find_pictures
from ..images import load_picture
from ..pixels import at_short_side, luma, resized_tensor, to_picture

KEPT_PICTURES = 32
KEPT_SIDE = 640


class PictureStream:
    def __init__(self, folder: Path, outside: Path) -> None:
        self.folder = folder
        self.files = [str(file) for file in find_pictures(folder, outside=outside)]
        self.unusable: set[str] = set()
        self.reduced = functools.lru_cache(KEPT_PICTURES)(self.read)
        self.draw(random.Random(0))

    def digest(self) -> str:
        total = hashlib.sha256()
        for file in map(Path, self.files):
            total.update(repr((file.relative_to(self.folder).parts, file.lstat().st_size)).encode())
        return total.hexdigest()[:16]

    def read(self, file: str) -> Image.Image:
        picture = load_picture(file, enough=KEPT_SIDE)
        return to_picture(at_short_side(picture, min(KEPT_SIDE, *picture.size)))

    def draw(self, chance: random.Random) -> Image.Image:
        """A file that cannot be read, or is too large, is reported once and passed over."""
        while len(self.unusable) < len(self.files):
            file = chance.choice(self.files)
            if file not in self.unusable:
                try:
                    return self.reduced(file)
                except (ValueError, OSError) as error:
                    self.unusable.add(file)
                    tqdm.write(f"Skipped: {error}", sys.stderr)
        raise ValueError(f"None of the pictures in {self.folder} can be read.")

    def crop(self, chance: random.Random, size: int, zooms: tuple[float, float]) -> Tensor:
        """From a picture whose short side is between `zooms` times `size`. Half are mirrored."""
        picture = self.draw(chance)
        side = max(1, round(min(picture.size) / chance.uniform(*zooms)))
        left, top = (chance.randint(0, own - side) for own in picture.size)
        x = resized_tensor(picture.crop((left, top, left + side, top + side)), (size, size))
        return x.flip(3) if chance.random() < 0.5 else x


def varied(painting: Tensor, chance: random.Random) -> Tensor:
    """Another painting, for a model that has few to learn from: turned, and with other colours and contrast."""
    x = painting.rot90(chance.randrange(4), (2, 3))[:, chance.sample(range(3), 3)]
    x = torch.lerp(luma(x), x, chance.choice((-1, 1)) * chance.uniform(0.5, 1.3))
    return (x * chance.uniform(0.7, 1.2) + chance.gauss(0, 0.12)).clamp(-1, 1)

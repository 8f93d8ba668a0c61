"""Following people from key to key, so that a face which the finder misses once keeps its care."""

import dataclasses
from collections.abc import Callable

import torch
from PIL import Image

from ..imaging.filters import rescale
from ..imaging.people import Face, People
from .arrays import Array, pulled, resized, size_of

FADE = 0.25  # how much of its weight a lost face loses at each key
LOOKED_AT = 512  # the finder sees a frame reduced to this short side


class Cast:
    """The people of one shot."""

    people: People | None = None

    def move(self, back: Array, onward: Array) -> None:
        """By the shifts from the next key to the last, and from the last to the next."""
        if not self.people or not self.people.present:
            return
        scale, (width, height) = self.people.size[0] / onward.shape[1], size_of(onward)

        def moved(face: Face) -> Face:
            row, column = min(max(0, int(face.y / scale)), height - 1), min(max(0, int(face.x / scale)), width - 1)
            across, down = (scale * float(shift) for shift in onward[row, column])
            return dataclasses.replace(face, x=face.x + across, y=face.y + down)

        skin = pulled(resized(self.people.skin[0, 0].cpu().numpy(), size_of(back)), back)
        skin_there = torch.from_numpy(skin)[None, None].to(self.people.skin.device)
        self.people = People(self.people.size, list(map(moved, self.people.faces)), skin_there)

    def follow(self, frame: Image.Image, find: Callable[[Image.Image], People]) -> People:
        step = max(1, min(frame.size) / LOOKED_AT)
        seen = find(frame.resize((round(frame.width / step), round(frame.height / step)), Image.Resampling.BOX))
        faces = [Face(face.x * step, face.y * step, face.size * step, face.weight) for face in seen.faces]
        skin, box = seen.skin, (0, 0, *frame.size)
        if self.people:
            fading = [dataclasses.replace(face, weight=face.weight - FADE) for face in self.people.faces]
            lost = [face for face in fading if face.weight > 0 and not any(map(face.overlaps, faces))]
            faces = [steadied(face, fading) for face in faces] + lost
            near_lost = People(frame.size, lost, skin).around_faces(box, skin, 2, 3)
            skin = skin.maximum(near_lost * rescale(self.people.skin, skin.shape[2:]))
        self.people = People(frame.size, faces, skin)
        return self.people


def steadied(face: Face, earlier: list[Face]) -> Face:
    """Its size sets the size of its strokes."""
    old = next(filter(face.overlaps, earlier), face)
    return dataclasses.replace(face, size=(face.size * old.size) ** 0.5, weight=max(face.weight, old.weight))

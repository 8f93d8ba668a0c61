"""The people in one photo: a canvas for each face that needs another brush, and the resulting coats of paint."""

import dataclasses

import torch
from PIL import Image
from torch import Tensor

from ..diffusion.noise import Noise
from ..imaging.enlarging import sampled_box
from ..imaging.filters import blur, ramp
from ..imaging.finishing import Coat
from ..imaging.people import Box, Face, People
from ..imaging.pictures import resized_tensor
from ..imaging.portraits import Figures, Palette, features_in, with_people
from ..imaging.tiling import tile_by_tile
from ..options import Options
from ..painters.painter import Canvas

FACE_PIXELS = 92  # a face is painted at about this size, which sets the size of its strokes
ZOOMS = (0.5, 5)  # against the rest of the picture
SAME_BRUSH = 1.25  # within this factor, a face is not painted again
HEAD = (1.7, 2.2)  # the width and height of what is painted again, in face sizes
SHARP = 0.7  # eyes and mouths get this much of the photo's finest detail


def box_around(face: Face, size: tuple[int, int]) -> Box:
    """At the photo's edge it is moved and not cut, so that in a video it keeps its shape."""
    width, height = (max(1, min(side, round(share * face.size))) for side, share in zip(size, HEAD, strict=True))
    left = min(max(0, round(face.x - width / 2)), size[0] - width)
    top = min(max(0, round(face.y - height / 2)), size[1] - height)
    return left, top, left + width, top + height


@dataclasses.dataclass(frozen=True)
class Study:
    """One head, to be painted on its own."""

    face: Face
    box: Box
    zoom: float
    canvas: Canvas


class Sitting:
    def __init__(
        self, picture: Image.Image, people: People, care: float, whole: Coat, options: Options, seed: int
    ) -> None:
        """`care` is `preserve_faces`, and `whole` the paint of the whole picture."""
        self.people, self.care, self.whole, self.palette = people, care, whole, Palette.of(whole.paint)
        self.studies: list[Study] = []
        self.least_zoom, self.tile = 1.0, options.tile_size
        scale = whole.paint.shape[3] / picture.width
        for face in sorted(people.faces, key=lambda face: -face.size):  # so that small ones lie on top
            zoom = min(max(FACE_PIXELS / (face.size * scale * options.brush_size**0.5), ZOOMS[0]), ZOOMS[1]) ** care
            self.least_zoom = min(self.least_zoom, zoom)
            if 1 / SAME_BRUSH < zoom < SAME_BRUSH:
                continue
            crop = picture.crop(box := box_around(face, picture.size))
            width, height = (max(1, round(side * scale * zoom)) for side in crop.size)
            photo = resized_tensor(crop, (width, height)).to(whole.photo.device)
            canvas = Canvas(photo, photo, None, Noise([torch.Generator().manual_seed(seed)]), options)
            self.studies.append(Study(face, box, zoom, canvas))

    def within(self, box: Box, x: Tensor, like: Tensor) -> Tensor:
        return sampled_box(x, self.people.size, box, like)

    def coat(self, box: Box, photo: Tensor, paint: Tensor, zoom: float) -> Coat:
        """The larger a face, the gentler its strokes."""
        skin, heads = self.within(box, self.people.skin, photo), self.people.around_faces(box, photo, 0.9, 1.5)
        features = features_in(photo, self.people.around_faces(box, photo, 0.7, 1))
        boldness, finest = min(1, zoom) ** 0.6, max(1, round(photo.shape[3] / (box[2] - box[0])))

        def repaint(photo: Tensor, paint: Tensor, *maps: Tensor) -> Tensor:
            return with_people(photo, paint, Figures(*(self.care * x for x in maps)), self.palette, boldness, finest)

        paint = tile_by_tile(repaint, [photo, paint, skin, heads, features], self.tile)
        return Coat(box, photo, paint, sharp=SHARP * self.care * features, smooth=self.care * skin.maximum(heads))

    def coat_of(self, study: Study, paint: Tensor) -> Coat:
        photo, paint = (x.contiguous() for x in (study.canvas.photo, paint.clamp(-1, 1)))
        # On its own a head gets other colours than in the whole picture, which would show as a halo.
        paint = paint + blur(self.within(study.box, self.whole.paint, photo) - paint, FACE_PIXELS // 8)
        cover = study.face.weight * ramp(study.face.distances(study.box, photo), 1.9, 1.35)
        if study.zoom < 1:  # a broader brush is for skin alone
            cover *= self.within(study.box, self.people.skin, photo)
        return dataclasses.replace(self.coat(study.box, photo, paint, study.zoom), cover=cover)

    def coats(self, paints: list[Tensor]) -> list[Coat]:
        """From the lowest up. `paints` are those of the studies' canvases."""
        lowest = self.coat(self.whole.box, self.whole.photo, self.whole.paint, self.least_zoom)
        return [lowest, *map(self.coat_of, self.studies, paints)]

"""Painting a stream of frames so that strokes stay on things."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from PIL import Image, ImageOps

from ..checks import check_range
from ..declaring import declared
from ..files.reading import open_picture
from ..imaging.pictures import fitted_mask, to_output, unbatch
from ..options import Options
from .keys import Easel
from .moments import moments_of

LOOK_AHEAD, MOST_LOOK_AHEAD = 31, 100
FOR_PICTURES = {
    **dict.fromkeys(("generator", "num_images_per_prompt", "return_dict"), "To choose its strokes, pass seed."),
    **dict.fromkeys(("width", "height", "dpi"), "It keeps its size, so leave that out."),
}


def options_for_video(given: dict[str, Any], masks: Any) -> Options:
    """Those that every painter takes, checked. The pipeline checks its own."""
    for name, advice in FOR_PICTURES.items():
        if given.get(name) is not None:
            raise ValueError(f"{name} does not apply to a video. {advice}")
    if masks is not None and given.get("mask_image") is not None:
        raise ValueError("mask_image does not apply where each frame has a mask of its own. Pass one of the two.")
    common = {name: value for name, value in given.items() if name in declared(Options)}
    return Options(**common | ({} if masks is None else {"mask_image": masks}))


def only_picture(source: Any, name: str) -> Image.Image | None:
    if source is None:
        return None
    if len(sources := unbatch(source)) != 1:
        raise ValueError(f"Got {len(sources)} pictures as one {name}. Pass one.")
    return open_picture(sources[0])


def with_masks(
    frames: Iterable[Any], masks: Iterable[Any] | None, options: Options
) -> Iterator[tuple[Image.Image, Image.Image | None]]:
    name = "mask_image" if masks is None else "The mask"
    sources = itertools.repeat(only_picture(options.mask_image, name)) if masks is None else iter(masks)
    for count, frame in enumerate(frames):
        picture, mask = only_picture(frame, "frame"), only_picture(next(sources, None), "mask")
        if picture is None or (mask is None and masks is not None):
            raise ValueError(f"The {'masks' if picture else 'frames'} end after {count} frames. Pass one for each.")
        mask = mask and fitted_mask(mask, picture.size, name)
        yield picture, ImageOps.invert(mask) if mask and options.invert_mask else mask


def painted_frames(
    pipe: Any,
    frames: Iterable[Any],
    *,
    masks: Iterable[Any] | None = None,
    seed: int | None = None,
    look_ahead: int = LOOK_AHEAD,
    first: Image.Image | None = None,
    **given: Any,
) -> Iterator[Image.Image]:
    """With `first`, an earlier result for the first frame, the strokes go on from that."""
    check_range("look_ahead", look_ahead, 0, MOST_LOOK_AHEAD, whole=True)
    options = options_for_video(given, masks)
    pairs = with_masks(frames, masks, options)
    if not options.strength:
        yield from (picture.copy() for picture, _ in pairs)
        return
    options = dataclasses.replace(options, face_mask=only_picture(options.face_mask, "face_mask"))
    yield from Easel(pipe, given, options, seed, first).frames(moments_of(pairs), look_ahead)


def paint_frames(
    pipe: Any,
    frames: Iterable[Any],
    *,
    masks: Iterable[Any] | None = None,
    seed: int | None = None,
    look_ahead: int = LOOK_AHEAD,
    **options: Any,
) -> Iterator[Any]:
    """Repaints a video's frames, and gives them in order.

    Args:
        pipe: Either kind of pipeline.
        frames: PIL images, arrays or tensors. The stream may be endless.
        masks: One for each frame, in place of `mask_image`.
        seed: Chooses the strokes.
        look_ahead: How many more frames may be read before one is given. Fewer is slower, and less steady.
        options: As for a call of `pipe`, such as `strength`.
    """
    for picture in painted_frames(pipe, frames, masks=masks, seed=seed, look_ahead=look_ahead, **options):
        yield to_output([picture], options.get("output_type", "pil"))[0]

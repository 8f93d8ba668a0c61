"""The black bars of letterboxed and pillarboxed footage."""

import numpy as np

from .arrays import Array

Bars = tuple[int, int, int, int]  # their depths on the left, top, right and bottom
NO_BARS = (0, 0, 0, 0)

BLACK = 12  # up to this level, since compression rings
SAMPLED = 8  # every so many pixels along a line
LIT_EDGE = 0.25  # the share of the picture's first line that is not black
LETTERED = 0.25  # subtitles and logos may take up this share of a bar
DEEPEST, RINGING = 0.4, 2  # a share of the frame, and pixels


def depth_of(lines: Array, black: float) -> int:
    """`lines` run from an edge inwards. A dark sky fades into the picture, and a bar ends in a straight edge."""
    if lines[0].max() > black:
        return 0
    shares = (lines[: round(DEEPEST * len(lines))] > black).mean(1)
    depth = int((shares > 0.01).argmax())
    near = shares[depth : depth + RINGING + 1]
    return depth + int((near > LIT_EDGE).argmax()) if depth > 1 and near.max() > LIT_EDGE else 0


def is_dark(lines: Array, depth: int) -> bool:
    return bool(depth and np.mean(lines[:depth] > BLACK) < LETTERED and np.mean(lines[depth - 2] > BLACK) < LETTERED)


def bars_in(pixels: Array, earlier: Bars) -> Bars:
    """The `earlier` ones stay for as long as they are dark."""
    rows, columns = pixels[:, ::SAMPLED, 1], pixels[::SAMPLED, :, 1].T
    edges = [columns, rows, columns[::-1], rows[::-1]]
    black = min(BLACK, 1 + rows[::SAMPLED].max() / 8)  # as a picture fades in, it is darker than any ringing
    found = [old if is_dark(lines, old) else depth_of(lines, black) for lines, old in zip(edges, earlier, strict=True)]
    for side, lines in enumerate(edges):  # a subtitle hides the depth of its bar
        if not found[side] and is_dark(lines, opposite := found[side - 2]):
            found[side] = opposite
    left, top, right, bottom = found
    return left, top, right, bottom

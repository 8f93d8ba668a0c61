"""Scores how well strokes stay on things, and times videos.

python benchmarks/video.py steadiness STYLE CLIP...
python benchmarks/video.py speed STYLE CLIP...
"""

import collections
import itertools
import statistics
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from PIL import Image
from skimage.metrics import structural_similarity
from timing import STYLDIFF, cold, print_table, seconds_of

from pipeline_styldiff import paint_frames, paint_video
from pipeline_styldiff.cli.common import load_pipeline

SIDE = 360
CERTAIN, CUT = 4, 0.2  # levels by which a moved frame may be off, and the least share of it that is not, within a shot


def frames_in(path: Path) -> Iterator[Image.Image]:
    with av.open(path) as file:
        yield from (frame.to_image() for frame in file.decode(video=0))


def small_grey(picture: Image.Image) -> np.ndarray:
    scale = min(1, SIDE / min(picture.size))
    small = cv2.resize(np.asarray(picture), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)


def scores(source: Iterable[Image.Image], painted: Iterable[Image.Image]) -> tuple[float, float, float]:
    """Slip, structure and contrast. The motion is Farneback's, which the package does not use."""
    rows = []
    for before, (plain, paint) in itertools.pairwise(
        zip(map(small_grey, source), map(small_grey, painted), strict=True)
    ):
        flow = cv2.calcOpticalFlowFarneback(plain, before[0], None, 0.5, 4, 21, 3, 7, 1.5, 0)
        moved_plain, moved_paint = (cv2.remap(x, flow, None, cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP) for x in before)
        textured = cv2.blur(abs(plain - cv2.blur(plain, (5, 5))), (15, 15)) > 0.7
        counted = (cv2.blur(abs(plain - moved_plain), (9, 9)) < CERTAIN) & (textured | (abs(flow).sum(2) < 0.1))
        if counted.mean() > CUT:
            differences = (paint - moved_paint, paint - cv2.GaussianBlur(paint, None, 3))
            rows.append(
                [*(abs(x)[counted].mean() for x in differences), structural_similarity(plain, paint, data_range=255)]
            )
    change, contrast, structure = np.mean(rows, axis=0)
    return change / contrast, structure, contrast


def steadiness(pipe: Any, clips: list[Path], result: Path) -> None:
    rows = {}
    for clip in clips:
        frames = list(frames_in(clip))
        paint_video(pipe, clip, result, overwrite=True)
        alone = scores(frames, (pipe(frame, surface=0, preserve_detail=0).images[0] for frame in frames))
        slip, structure, contrast = scores(frames, frames_in(result))
        streamed = scores(frames, paint_frames(pipe, frames))[0]
        rows[clip.stem] = [alone[0], streamed, slip, structure / alone[1], contrast / alone[2]]
    rows["mean"] = [statistics.mean(column) for column in zip(*rows.values(), strict=True)]
    print_table("Clip", ["Slip alone", "`paint_frames`", "In the file", "Structure", "Contrast"], rows)


def speed(pipe: Any, clips: list[Path], result: Path) -> None:
    rows: dict[str, list[float | str]] = {}
    for clip in clips:
        frames = list(frames_in(clip))
        pipe(frames[0].reduce(4))
        streamed = seconds_of(partial(collections.deque, paint_frames(pipe, frames), 0))
        filed = seconds_of(partial(paint_video, pipe, clip, result, overwrite=True))
        whole = cold(*STYLDIFF, "apply", style, clip, "--output", result, "--overwrite")
        rows[f"{clip.stem}, {len(frames)} frames"] = [len(frames) / streamed, len(frames) / filed, whole]
    print_table("Frames a second", ["`paint_frames`", "`paint_video`", "`styldiff apply`"], rows)


part, style, *names = sys.argv[1:]
with tempfile.TemporaryDirectory() as folder:
    measure = {"steadiness": steadiness, "speed": speed}[part]
    measure(load_pipeline(style, {}), list(map(Path, names)), Path(folder, "painted.mp4"))

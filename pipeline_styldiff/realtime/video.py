"""From a video file to a painted one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from ..images import PICTURE_SUFFIXES
from ..writing import replacing, whole_file
from . import VIDEO_SUFFIXES
from .footage import WRITTEN, copying, survey
from .scene import paint_frames


def check_paths(source: Path, target: Path, overwrite: bool) -> None:
    if not source.is_file():
        raise FileNotFoundError(f"{source} does not exist. Check the path.")
    if target.suffix.lower() not in WRITTEN or target.is_dir():
        raise ValueError(f"Cannot write a video as {target}. Name a file that ends in {', '.join(WRITTEN)}.")
    if target.exists() and target.samefile(source):
        raise ValueError(f"{target} is the input, and would be overwritten. Choose another name.")
    if target.exists() and not overwrite:
        raise FileExistsError(f"{target} exists. Choose another name, or pass overwrite.")


def plan_videos(sources: Sequence[Path], output: Path, overwrite: bool) -> list[tuple[Path, Path]]:
    """`output` is a file if it has a video's or a picture's suffix, and otherwise a folder of MP4 files."""
    one_file = output.suffix.lower() in VIDEO_SUFFIXES | PICTURE_SUFFIXES and not output.is_dir()
    jobs = [(source, output if one_file else output / f"{source.stem}.mp4") for source in sources]
    for source, target in jobs:
        if source.suffix.lower() not in VIDEO_SUFFIXES:
            raise ValueError(f"{source} is not a video. Paint pictures and videos apart, each into its own kind.")
        check_paths(source, target, overwrite)
    if len({str(target).casefold() for _, target in jobs}) < len(jobs):
        raise ValueError(f"Two results would have one name in {output}. Name a folder, and videos with unlike stems.")
    return jobs


def paint_video(pipe: Any, source: str | Path, target: str | Path, *, overwrite: bool = False, **options: Any) -> None:
    """Repaints a video file. It keeps its sound, timing, rotation and colour range. `options` go to `paint_frames`."""
    source, target = Path(source).expanduser(), Path(target).expanduser()
    check_paths(source, target, overwrite)
    facts = survey(source)
    with (
        whole_file(target, replacing(overwrite)) as scratch,
        copying(source, scratch, target.suffix.lower(), facts) as copy,
    ):
        painted = paint_frames(pipe, copy.frames(), output_type="pil", **options)
        for picture in tqdm(painted, source.name, facts.count, unit="frame", delay=1):
            copy.write(picture)

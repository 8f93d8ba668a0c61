"""From a video file to a painted one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from ..files.jobs import Job, fitting, protect
from ..files.readers.kinds import PICTURE_SUFFIXES
from ..files.writing import Guard, check_free, replacing, replacing_own, whole_file
from . import VIDEO_SUFFIXES
from .recording import WRITTEN, is_own_video, recording
from .streaming import paint_frames
from .survey import survey


def plan_videos(sources: Sequence[Path], output: Path) -> list[Job]:
    """`output` is a file if it has a video's or a picture's suffix, and otherwise a folder of MP4 files."""
    named = output.suffix.lower() in VIDEO_SUFFIXES | PICTURE_SUFFIXES and not output.is_dir()
    if output.is_file() and not named:
        raise NotADirectoryError(f"{output} is a file, and not a video. Name a folder, or a video such as out.mp4.")
    jobs = [Job(source, output if named else fitting(output / source.stem, ".mp4"), named=named) for source in sources]
    protect(sources, jobs)
    if len({str(job.target).casefold() for job in jobs}) < len(jobs):
        raise ValueError(f"Two results would have one name in {output}. Name a folder, and videos with unlike stems.")
    return jobs


def guard_of(job: Job, overwrite: bool) -> Guard:
    return replacing(overwrite) if job.named else replacing_own(is_own_video, overwrite)


def check_job(job: Job, overwrite: bool) -> None:
    if not job.source.exists():
        raise FileNotFoundError(f"{job.source} does not exist. Check the path.")
    if not job.source.is_file():
        raise ValueError(f"{job.source} is not a video file. Name each video itself.")
    if job.target.suffix.lower() not in WRITTEN:
        raise ValueError(f"Cannot write a video as {job.target}. Name a file that ends in {', '.join(WRITTEN)}.")
    check_free(job.target, guard_of(job, overwrite))


def paint_job(pipe: Any, job: Job, overwrite: bool, **options: Any) -> None:
    facts = survey(job.source)
    with (
        whole_file(job.target, guard_of(job, overwrite)) as scratch,
        recording(job.source, job.target, scratch, facts) as video,
    ):
        painted = paint_frames(pipe, video.pictures(), output_type="pil", **options)
        for picture in tqdm(painted, job.source.name, facts.count, unit="frame", delay=1):
            video.write(picture)


def paint_video(pipe: Any, source: str | Path, target: str | Path, *, overwrite: bool = False, **options: Any) -> None:
    """Repaints a video file. It keeps its sound, timing, rotation and colour range. `options` go to `paint_frames`."""
    job = Job(Path(source).expanduser(), Path(target).expanduser(), named=True)
    protect([job.source], [job])
    check_job(job, overwrite)
    paint_job(pipe, job, overwrite, **options)

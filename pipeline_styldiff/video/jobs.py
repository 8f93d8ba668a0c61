"""Sorting a command's inputs into pictures and videos, and where each result goes."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from ..files.finding import files_under, find_pictures
from ..files.jobs import Job, fitting, plan_jobs, result_stems
from ..files.readers.kinds import PICTURE_SUFFIXES
from .kinds import ANIMATION_SUFFIXES, VIDEO_SUFFIXES, is_animation_file, is_video_file


def plan_all(inputs: Sequence[Path], output: Path, suffix: str | None, variations: int) -> tuple[list[Job], list[Job]]:
    """The jobs for pictures, and those for videos. `suffix` is the one asked for the pictures in a folder."""
    if output.suffix.lower() in VIDEO_SUFFIXES | PICTURE_SUFFIXES and not output.is_dir():
        animates = output.suffix.lower() in ANIMATION_SUFFIXES and is_animation_file(inputs[0])
        if not (animates or is_video_file(output) or any(map(is_video_file, inputs))):
            return plan_jobs(inputs, output, suffix, variations), []
        if len(inputs) > 1 or inputs[0].is_dir():
            raise ValueError(f"{output} names one video, but the input is several. Name a folder for the results.")
        if suffix:
            raise ValueError(f"--format does not apply: {output} has its format in its name.")
        return [], [Job(inputs[0], output, named=True)]

    def videos_in(path: Path) -> list[Path]:
        return files_under(path, VIDEO_SUFFIXES, outside=output) if path.is_dir() else [path] * is_video_file(path)

    def pictures_in(path: Path) -> list[Path]:
        if videos_in(path):
            return files_under(path, PICTURE_SUFFIXES, outside=output, with_unread=True) if path.is_dir() else []
        return find_pictures(path, outside=output, with_unread=True)

    pictures, videos = [], []
    for job in plan_jobs(inputs, output, suffix, variations, pictures_in):
        if variations == 1 and suffix in (None, *ANIMATION_SUFFIXES) and is_animation_file(job.source):
            target = fitting(job.target.with_suffix(""), suffix or job.source.suffix.lower())
            videos.append(dataclasses.replace(job, target=target))
        else:
            pictures.append(job)
    if suffix and not pictures and not videos:
        raise ValueError("--format does not apply to a video, which becomes an MP4 in a folder. Leave it out.")
    stems = result_stems(inputs, output, videos_in)
    return pictures, videos + [Job(file, fitting(output / stem, ".mp4")) for file, stem in stems.items()]

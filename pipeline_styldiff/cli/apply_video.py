"""`styldiff apply`, for videos."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..files.jobs import Job, naming_its_file
from ..video import VIDEO_SUFFIXES
from ..video.repainting import check_job, paint_job, plan_videos
from ..video.survey import survey
from .common import Flags, compiled_if_it_pays, take


def those_that_pass(jobs: Sequence[Job], step: Callable[[Job], None]) -> list[Job]:
    """The others are reported."""
    passed = []
    for job in jobs:
        try:
            step(job)
            passed.append(job)
        except Exception as error:  # whatever one file does, the others go on
            print(f"styldiff: {naming_its_file(error, job)}", file=sys.stderr)
    return passed


def paint_videos(
    flags: Flags, load: Callable[[], tuple[Any, Flags]], seed: int | None, overwrite: bool, compiling: bool
) -> int:
    """`load` gives the pipeline, and the options of its calls."""
    for name in take(flags, "variations", "format"):
        raise ValueError(f"--{name} does not apply to a video. Leave it out.")
    jobs = plan_videos(flags.pop("inputs"), flags.pop("output"))

    def check(job: Job) -> None:
        if job.source.suffix.lower() not in VIDEO_SUFFIXES:
            raise ValueError(f"{job.source} is not a video. Paint pictures and videos apart, each into its own kind.")
        check_job(job, overwrite)

    if not (checked := those_that_pass(jobs, check)):
        return 1
    pipe, options = load()

    def paint(job: Job) -> None:
        call = compiled_if_it_pays(pipe, survey(job.source).count or 0) if compiling else pipe
        paint_job(call, job, overwrite, seed=seed, **options)
        print(f"Wrote {job.target}")

    painted = those_that_pass(checked, paint)
    if len(jobs) > 1:
        print(f"{len(painted)} painted, {len(jobs) - len(painted)} failed.")
    return 0 if painted == jobs else 1

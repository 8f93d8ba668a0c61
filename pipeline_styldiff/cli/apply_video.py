"""`styldiff apply`, for videos."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from PIL import Image

from ..jobs import Job, naming_its_file
from ..realtime import VIDEO_SUFFIXES
from ..realtime.scene import paint_frames
from ..realtime.survey import survey
from ..realtime.video import check_job, paint_job, plan_videos
from .common import Options, compiled_if_it_pays, take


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


def paint_videos(options: Options, load: Callable[[], Any], seed: int | None, overwrite: bool) -> int:
    """`load` gives the pipeline, and turns `options` into those of its call."""
    for name in take(options, "variations", "format"):
        raise ValueError(f"--{name} does not apply to a video. Leave it out.")
    jobs = plan_videos(options.pop("inputs"), options.pop("output"))

    def check(job: Job) -> None:
        if job.source.suffix.lower() not in VIDEO_SUFFIXES:
            raise ValueError(f"{job.source} is not a video. Paint pictures and videos apart, each into its own kind.")
        check_job(job, overwrite)

    if not (ready := those_that_pass(jobs, check)):
        return 1
    compiling = options.pop("compile", False)
    pipe = load()
    trial = options | {"strength": 0, "mask_image": None}
    next(paint_frames(pipe, [Image.new("RGB", (1, 1))], **trial))  # a wrong option stops here, not at every file

    def paint(job: Job) -> None:
        call = compiled_if_it_pays(pipe, survey(job.source).count or 0) if compiling else pipe
        paint_job(call, job, overwrite, seed=seed, **options)
        print(f"Wrote {job.target}")

    painted = those_that_pass(ready, paint)
    if len(jobs) > 1:
        print(f"{len(painted)} painted, {len(jobs) - len(painted)} failed.")
    return 0 if painted == jobs else 1

"""`styldiff apply`, for videos. Their modules need an extra, so each job imports them, and fails alone without."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..files.jobs import Job, naming_its_file
from .common import Flags, compiled_if_it_pays

FRAMES_TO_A_KEY = 10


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


class Videos:
    """Those of one command, checked as far as they can be before a style is loaded."""

    def __init__(
        self, jobs: list[Job], flags: Flags, for_pictures: Flags, beside_pictures: bool, overwrite: bool
    ) -> None:
        if flags and not jobs:
            raise ValueError(f"--{next(iter(flags))} applies only to a video. Leave it out.")
        if "mask_video" in flags and beside_pictures:
            raise ValueError("--mask_video does not apply to pictures. Name the video itself.")
        if jobs and for_pictures:
            reason = f"--{next(iter(for_pictures))} does not apply to a video"
            if not beside_pictures:
                raise ValueError(f"{reason}. Leave it out.")
            print(f"styldiff: {reason}, so only the pictures are painted.", file=sys.stderr)
            jobs = []
        self.jobs, self.flags, self.overwrite = jobs, flags, overwrite
        self.checked = those_that_pass(jobs, self.check)

    def check(self, job: Job) -> None:
        from ..video.repainting import Order, check_job
        from ..video.stamps import stamp_of_video

        Order({}, **self.flags)
        check_job(job, self.overwrite or bool(stamp_of_video(job.target)))  # it may be this job's own result

    def paint(self, pipe: Any, options: Flags, compiling: bool) -> int:
        """Returns the exit status."""
        kept = []

        def paint_one(job: Job) -> None:
            from ..video.repainting import Order, check_job, count_frames, paint_job, stamp_of_job
            from ..video.stamps import stamp_of_video

            stamp = stamp_of_job(pipe, job, order := Order(options, **self.flags))
            if not self.overwrite and stamp_of_video(job.target) == stamp:
                kept.append(job)
                print(f"Already done: {job.target}")
                return
            check_job(job, self.overwrite)
            call = compiled_if_it_pays(pipe, count_frames(job, order) // FRAMES_TO_A_KEY) if compiling else pipe
            paint_job(call, job, self.overwrite, order, stamp)
            print(f"Wrote {job.target}")

        done = those_that_pass(self.checked, paint_one)
        if len(self.jobs) > 1:
            failed = len(self.jobs) - len(done)
            print(f"Videos: {len(done) - len(kept)} painted, {len(kept)} already done, {failed} failed.")
        return 0 if done == self.jobs else 1

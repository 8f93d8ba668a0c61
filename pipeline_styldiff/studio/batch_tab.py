"""The tab that paints several photos, or a short video."""

import shutil
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from ..checks import check_range, needing
from ..files.jobs import Job, naming_its_file, run_jobs
from ..files.reading import load_picture
from ..video.jobs import plan_all
from ..video.kinds import is_video_file
from .controls import Controls, Wish
from .errors import in_plain_words, plainly
from .figures import figure, figures, link, paragraph
from .served import address_of, download_folder, file_of, for_the_screen
from .turns import Superseded, Turn, Turns
from .widgets import drop_zone, when
from .workshop import Workshop

MOST_FILES, MOST_SECONDS = 100, 60
FIGURE_SIDE = 640


def zipped(files: Sequence[Path], folder: Path) -> Path:
    with zipfile.ZipFile(folder / "painted.zip", "w") as archive:
        for file in files:
            archive.write(file, file.name)
    return folder / "painted.zip"


class Commission:
    """The files of one press of the button. What was finished before a cancel is kept."""

    def __init__(self, files: list[Path], wish: Wish, workshop: Workshop, turn: Turn) -> None:
        self.wish, self.workshop, self.turn, self.folder = wish, workshop, turn, download_folder()
        suffix = None if wish.suffix == ".png" or all(map(is_video_file, files)) else wish.suffix
        self.pictures, self.videos = plan_all(files, self.folder / "painted", suffix, 1)
        self.done: list[Path] = []
        self.shown: list[str] = []
        self.remarks: list[str] = []

    def keep(self, job: Job, picture: str) -> None:
        self.done.append(job.target)
        self.shown.append(figure(picture, job.target.name, download=address_of(job.target)))

    def paint_pictures(self) -> Iterator[None]:
        """Yields after each."""
        wish = self.wish

        def paint(photo: Any, _: int) -> Any:
            return self.workshop.paint(photo, wish.look, self.turn, **wish.dials, **wish.print_size)

        for job, outcome in run_jobs(self.pictures, paint, repr(wish), False) if self.pictures else ():
            if isinstance(outcome, Exception):
                self.remarks.append(paragraph(in_plain_words(outcome), "trouble"))
            else:
                self.keep(job, for_the_screen(load_picture(job.target, enough=FIGURE_SIDE), FIGURE_SIDE))
            yield

    def paint_video(self, job: Job, start: float, seconds: float) -> None:
        try:
            with needing("video"):
                from ..video.repainting import Order, count_frames, paint_video

            with self.workshop.using(self.wish.look, self.turn) as (pipe, options, seed):
                options |= self.wish.dials | {"start": start, "duration": seconds, "seed": seed}
                paint_video(pipe, job.source, job.target, **options)
            self.keep(job, "" if is_video_file(job.target) else address_of(job.target))
            if count_frames(job, Order({}, start + seconds)):
                self.remarks.append(paragraph(f"{job.source.name} is painted up to second {start + seconds:g} only."))
        except Exception as error:  # whatever one file does, the others go on
            self.remarks.append(paragraph(in_plain_words(naming_its_file(error, job)), "trouble"))

    def report(self, heading: str) -> str:
        count = f"{len(self.done)} of {len(self.pictures) + len(self.videos)} painted with {self.wish.style_name}."
        whole = link("Download all", address_of(zipped(self.done, self.folder)), "download") if self.done[1:] else ""
        return "".join([paragraph(f"{heading} {count}"), *self.remarks, whole, figures(self.shown)])


class BatchTab:
    def __init__(self, controls: Controls, workshop: Workshop) -> None:
        """`workshop` is its own, so that previews do not wait for a video."""
        self.controls, self.workshop, self.turns = controls, workshop, Turns()
        gr.Markdown("These get the style and the dials of the Paint tab, without its mask. A video keeps its size.")
        self.files = drop_zone("files", "Photos or videos")
        with gr.Row():
            self.start = gr.Number(0, label="Start videos at second")
            self.seconds = gr.Slider(1, MOST_SECONDS, MOST_SECONDS, step=1, label="Paint at most this many seconds")
        with gr.Row():
            self.paint_button = gr.Button("Paint all", variant="primary")
            self.cancel_button = gr.Button("Cancel")
        self.results = gr.HTML(elem_id="batch", min_height=120)

    def connect(self) -> None:
        inputs = [self.files, self.start, self.seconds, *self.controls.inputs]
        when([self.paint_button.click], self.paint, inputs, [self.results], progress=True)
        when([self.cancel_button.click], self.cancel, [], [])

    def cancel(self, request: gr.Request, moment: float) -> None:
        self.turns.take(request.session_hash, moment)

    @plainly()
    def paint(
        self,
        request: gr.Request,
        progress: gr.Progress = gr.Progress(track_tqdm=True),  # noqa: B008
        *values: Any,
    ) -> str:
        moment, dropped, start, seconds, *settings = values
        turn = self.turns.take(request.session_hash, moment)
        if not dropped or len(dropped) > MOST_FILES:
            raise ValueError(f"Drop in from 1 to {MOST_FILES} photos or videos first.")
        check_range("The start", start or 0, 0, 10**7)
        check_range("The seconds to paint", seconds, 1, MOST_SECONDS)
        files = list(dict.fromkeys(file_of(each, "files") for each in dropped))
        work = Commission(files, self.controls.wish(tuple(settings), request), self.workshop, turn)
        try:
            progress((0, len(work.pictures) or None), "Painting", unit="photos")
            for count, _ in enumerate(work.paint_pictures(), 1):
                progress((count, len(work.pictures)), "Painting", unit="photos")
            for job in work.videos:
                work.paint_video(job, start or 0, seconds)
        except Superseded:
            if not work.done:
                shutil.rmtree(work.folder, ignore_errors=True)
            return work.report("Cancelled.")
        return work.report("Done.")

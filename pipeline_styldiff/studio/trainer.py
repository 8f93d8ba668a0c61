"""Trainings that the studio starts. Each is `styldiff train` in a process of its own, so the page stays quick."""

import atexit
import contextlib
import dataclasses
import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import psutil
from PIL import Image

from ..files.results import save_picture
from ..files.writing import json_bytes, replacing, write_whole
from ..imaging.paintings import checked_painting
from ..machine.stopping import STOP_FILE
from ..storage.ownership import INDEX_NAME
from ..training.checkpoints import checkpoints_in, step_of
from .shelf import RUN_OPTIONS

PAINTING_FILE, LOG = "painting.png", "log.txt"
PROGRESS = re.compile(r"Training:.*?\| (\d+)/(\d+) \[[\d:]+<([\d:]+)")
STOPPED = "styldiff: Stopped"
KEPT_SIDE = 4096
COMMAND = ["-m", "pipeline_styldiff", "train"]


@dataclasses.dataclass(frozen=True)
class Status:
    state: str  # running, done, stopped, failed or crashed
    text: str


def log_of(folder: Path) -> str:
    return (folder / LOG).read_text(errors="replace") if (folder / LOG).exists() else ""


def latest_preview(folder: Path) -> Path | None:
    return max(folder.glob("previews/*.jpg"), default=None)


def how_it_ended(folder: Path) -> Status:
    log, saved = log_of(folder), checkpoints_in(folder)
    way_on = f"Continue goes on from step {step_of(saved[-1])}." if saved else "Continue starts it again."
    if STOPPED in log:
        return Status("stopped", f"Stopped. {way_on}")
    if causes := re.findall(r"styldiff: (.*)", log):
        return Status("failed", f"The training failed. {causes[-1].replace(str(folder), folder.name)} {way_on}")
    errors = re.findall(r"(?m)^[\w.]*Error: .*", log)
    cause = errors[-1] if errors else "it was killed, or ran out of memory"
    return Status("crashed", f"The training crashed ({cause.replace(str(folder), folder.name)}). {way_on}")


class Trainer:
    """One training at a time. It is known by its process and its folder, so a run outlives its page and its studio."""

    def __init__(self, root: Path, device: str | None = None, *, allowed: bool = True) -> None:
        self.root, self.allowed, self.lock = root, allowed, threading.Lock()
        self.device = None if device == "mps" else device  # a Mac paints on its GPU, and trains on its CPU
        self.started: tuple[subprocess.Popen[bytes], Path] | None = None
        atexit.register(self.stop_its_own)

    def stop_its_own(self) -> None:
        if self.started:
            self.stop(self.started[1])

    def running(self) -> dict[Path, psutil.Process]:
        found = {}
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                words = process.cmdline()
                if words[1:4] == COMMAND and words[-1].startswith("--output_dir="):
                    found[Path(words[-1].partition("=")[2])] = process
        return {folder: process for folder, process in found.items() if folder.is_relative_to(self.root)}

    def start(self, folder: Path, painting: Image.Image | None = None, **options: object) -> None:
        """Without a painting, the run in `folder` goes on."""
        if not self.allowed:
            raise ValueError("This studio does not train.")
        with self.lock:
            if self.running():
                raise ValueError("A style is being trained now. Stop it, or try again when it is done.")
            if painting:
                (kept := checked_painting(painting, "The painting").copy()).thumbnail((KEPT_SIDE, KEPT_SIDE))
                save_picture(kept, folder / PAINTING_FILE, replacing(False))
                write_whole(folder / RUN_OPTIONS, json_bytes(options), replacing(False))
            options = json.loads((folder / RUN_OPTIONS).read_bytes()) | ({"device": self.device} if self.device else {})
            options |= {"style": folder / PAINTING_FILE, "resume_from_checkpoint": "latest"}
            flags = [*(f"--{name}={value}" for name, value in options.items()), f"--output_dir={folder}"]
            with (folder / LOG).open("wb") as log:
                process = subprocess.Popen(
                    [sys.executable, *COMMAND, *flags], stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
            self.started = process, folder

    def stop(self, folder: Path) -> None:
        """The run saves a checkpoint as it ends."""
        with self.lock:
            if not (process := self.running().get(folder)):
                return
            if begun := "Training:" in log_of(folder):
                (folder / STOP_FILE).touch()
            else:  # on Windows this is a kill, but there is nothing to save yet
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.terminate()
            while folder in self.running():  # one that outlived its studio may never be waited for
                psutil.wait_procs([process], timeout=0.2)
            if not begun:
                with (folder / LOG).open("a") as log:
                    print(STOPPED, file=log)

    def statuses(self, folders: list[Path]) -> list[Status]:
        running, found = self.running(), []
        for folder in folders:
            if folder in running:
                steps = PROGRESS.findall(log_of(folder))
                text = "Step {} of {}. Time left: {}.".format(*steps[-1]) if steps else "Getting the models ready."
                found.append(Status("running", text))
            elif (folder / INDEX_NAME).exists():
                found.append(Status("done", "Done. It is in your gallery."))
            else:
                found.append(how_it_ended(folder))
        return found

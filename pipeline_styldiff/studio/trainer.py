"""Trainings that the studio starts. Each is `styldiff train` in a process of its own, so the page stays quick."""

import atexit
import dataclasses
import json
import re
import subprocess
import sys
import threading
from pathlib import Path

from PIL import Image

from ..files.results import save_picture
from ..files.writing import json_bytes, replacing, write_whole
from ..machine.stopping import STOP_FILE
from ..storage.ownership import INDEX_NAME

PAINTING, OPTIONS, LOG = "painting.png", "options.json", "log.txt"
PROGRESS = re.compile(r"Training:.*?\| (\d+)/(\d+) \[[\d:]+<([\d:]+)")
KEPT_SIDE = 4096


@dataclasses.dataclass(frozen=True)
class Status:
    text: str
    running: bool = False
    resumable: bool = False
    preview: Path | None = None


def latest_run(home: Path) -> Path | None:
    logs = sorted(home.glob(f"*/{LOG}"), key=lambda path: path.stat().st_mtime_ns)
    return logs[-1].parent if logs else None


class Trainer:
    """One training at a time. All that it knows of one is in its folder, so a run outlives its page and its studio."""

    def __init__(self, device: str | None = None) -> None:
        self.device = device
        self.lock = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None
        self.folder: Path | None = None
        atexit.register(lambda: self.stop(self.folder))

    def busy(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self, folder: Path, painting: Image.Image | None = None, **options: object) -> None:
        """Without a painting, the run in `folder` goes on."""
        with self.lock:
            if self.busy():
                raise ValueError("A style is being trained now. Try again when it is done.")
            if painting:
                painting.thumbnail((KEPT_SIDE, KEPT_SIDE))
                save_picture(painting, folder / PAINTING, replacing(False))
                given = {name: value for name, value in options.items() if value is not None}
                write_whole(folder / OPTIONS, json_bytes(given), replacing(False))
            options = json.loads((folder / OPTIONS).read_bytes())
            options |= {"style": folder / PAINTING, "output_dir": folder, "resume_from_checkpoint": "latest"}
            options |= {"device": self.device} if self.device else {}
            command = [sys.executable, "-m", "pipeline_styldiff", "train", *(f"--{k}={v}" for k, v in options.items())]
            with (folder / LOG).open("wb") as log:
                self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            self.folder = folder

    def stop(self, folder: Path | None) -> None:
        """The run saves a checkpoint as it ends."""
        with self.lock:
            if folder and folder == self.folder and self.process and self.busy():
                if "Training:" in (folder / LOG).read_text(errors="replace"):
                    (folder / STOP_FILE).touch()
                else:  # on Windows this is a kill, but there is nothing to save yet
                    self.process.terminate()
                self.process.wait()

    def status(self, folder: Path | None) -> Status:
        if folder is None:
            return Status("Drop in a painting, and press Train.")
        running = folder == self.folder and self.busy()
        log = (folder / LOG).read_text(errors="replace")
        preview = max(folder.glob("previews/*.jpg"), default=None)
        if running:
            steps = PROGRESS.findall(log)
            text = (
                "Step {} of {}. Time left: {}.".format(*steps[-1])
                if steps
                else "Getting the models and pictures ready."
            )
            return Status(text, running=True, preview=preview)
        if (folder / INDEX_NAME).exists():
            return Status(f"Done: {folder.name} is in your gallery.", preview=preview)
        causes = re.findall(r"styldiff: (?!Stopped)(.*)", log) or re.findall(r"(?m)^\w*Error: (.*)", log)
        text = f"The training failed. {causes[-1]}" if causes else "Stopped. Press Continue to go on."
        return Status(text.replace(str(folder), folder.name), resumable=True, preview=preview)

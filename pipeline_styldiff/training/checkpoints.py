"""`checkpoint-N` folders: the whole state of a run, written whole or not at all."""

import dataclasses
import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch

from ..checks import explained
from ..folders import sync, write_json
from .presets import Run

CHECKPOINT_FORMAT = 2  # it also rises when a preset changes
KEPT = 2


def checkpoints_in(folder: Path) -> list[Path]:
    """Oldest first."""
    found = [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    return sorted((path for path in found if (path / "run.json").is_file()), key=step_of)


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.rpartition("-")[2])


def discard(checkpoint: Path) -> None:
    """Renamed first, so that a kill leaves no half of a checkpoint under a real name."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=checkpoint.parent) as scratch:
        checkpoint.rename(Path(scratch, "old"))


def discard_partials(folder: Path) -> None:
    for partial in folder.glob(".partial-checkpoint-*"):
        shutil.rmtree(partial)


def save_checkpoint(folder: Path, step: int, identity: dict[str, Any], state: dict[str, Any]) -> Path:
    target = folder / f"checkpoint-{step}"
    with (
        explained(f"Cannot write {target}", "Earlier checkpoints are whole: free some space, and resume."),
        tempfile.TemporaryDirectory(prefix=".partial-checkpoint-", dir=folder) as scratch,
    ):
        staged = Path(scratch, "new")
        staged.mkdir()
        torch.save(state, staged / "state.pt")
        write_json(staged / "run.json", {"format_version": CHECKPOINT_FORMAT, "step": step, "identity": identity})
        sync(staged)
        if target.exists():
            discard(target)
        os.rename(staged, target)
    for old in [path for path in checkpoints_in(folder) if step_of(path) <= step][:-KEPT]:
        discard(old)
    return target


def find_checkpoint(run: Run) -> Path | None:
    folder, name = run.output_dir, run.resume_from_checkpoint
    if not name:
        return None
    if name == "latest":
        return next(reversed(checkpoints_in(folder)), None)
    for path in (Path(name), folder / name):
        if (path / "run.json").is_file():
            return path
    raise FileNotFoundError(f"{name} is not a checkpoint. Name a checkpoint-N folder, or latest.")


def read_run(checkpoint: Path) -> tuple[int, int, dict[str, Any]]:
    """Its format, step and identity."""
    with explained(f"{checkpoint} is damaged", "Resume from an earlier checkpoint."):
        run = json.loads((checkpoint / "run.json").read_bytes())
        version, step, saved = run["format_version"], run["step"], run["identity"]
    if version > CHECKPOINT_FORMAT:
        raise ValueError(
            f"{checkpoint} is in format {version}, newer than this release reads. Upgrade pipeline_styldiff."
        )
    return version, step, {"levelling": 0.0} | saved  # format 1 had none


def older_settings(run: Run, preset: Any) -> dict[str, Any]:
    """The settings of the run to resume, if it began when the presets were different. It goes on with its own."""
    if not (checkpoint := find_checkpoint(run)):
        return {}
    version, _, saved = read_run(checkpoint)
    if version == CHECKPOINT_FORMAT or ("widths" in saved) != hasattr(preset, "widths"):  # or it is another method's
        return {}
    # Not the base: the identity has its checksum in place of its name.
    names = saved.keys() & {field.name for field in dataclasses.fields(preset)} - {"base_model"}
    return {name: tuple(saved[name]) if isinstance(saved[name], list) else saved[name] for name in names}


def check_same_run(checkpoint: Path, identity: dict[str, Any]) -> int:
    """Returns the checkpoint's step."""
    _, step, saved = read_run(checkpoint)
    for name, value in json.loads(json.dumps(identity)).items():
        if saved.get(name, value) != value:
            raise ValueError(
                f"Cannot resume {checkpoint}: its {name} was {saved[name]}, and now is {value}. "
                "Use the same pictures and settings, or another --output_dir."
            )
    return step


def load_state(checkpoint: Path) -> dict[str, Any]:
    with explained(f"{checkpoint} is damaged", "Resume from an earlier checkpoint."):
        return torch.load(checkpoint / "state.pt", map_location="cpu", weights_only=True)

"""`checkpoint-N` folders: the whole state of a run, written whole or not at all."""

import contextlib
import dataclasses
import json
import re
from pathlib import Path
from typing import Any

import torch

from ..checks import explained
from ..files.writing import check_free, check_subfolder, json_bytes, replacing_own, whole_files
from ..storage.ownership import INDEX_NAME, fields_of
from .options import Run

CHECKPOINT_FORMAT = 7  # it also rises when a preset changes
# Where a run has none.
EARLIER_SETTINGS = {
    "levelling": 0.0,
    "sees_colour": False,
    "warm_start": False,
    "wide_colour": 1.0,
    "colour_neighbours": 1,
}
KEPT = 2
STATE_NAME, RUN_NAME = "state.pt", "run.json"


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.rpartition("-")[2])


def named_like_checkpoints(folder: Path) -> list[Path]:
    """Oldest first. Other trainers use the same names."""
    found = [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    return sorted(found, key=step_of)


def is_own(checkpoint: Path) -> bool:
    return {"format_version", "step", "identity"} <= fields_of(checkpoint / RUN_NAME).keys()


def checkpoints_in(folder: Path) -> list[Path]:
    return [path for path in named_like_checkpoints(folder) if is_own(path) and (path / STATE_NAME).is_file()]


only_own = replacing_own(lambda file: is_own(file.parent), overwrite=True)


def check_room_for_checkpoints(run: Run) -> None:
    resumed = find_checkpoint(run)
    for path in named_like_checkpoints(run.output_dir):
        if not (resumed and is_own(path) and step_of(path) <= read_run(resumed)[1]):  # those are only read
            check_subfolder(path)
        for name in (STATE_NAME, RUN_NAME):
            check_free(path / name, only_own)


def discard(checkpoint: Path) -> None:
    """Whatever else the user put there stays, and so does a checkpoint elsewhere that they linked to."""
    if not checkpoint.is_symlink():
        for name in (STATE_NAME, RUN_NAME):  # in this order, so that what a kill leaves is still known as ours
            (checkpoint / name).unlink()
        with contextlib.suppress(OSError):
            checkpoint.rmdir()


def write_state(state: dict[str, Any], path: Path) -> None:
    """torch drops a full disk's error if given a path, and raises its own on top of it if given a file."""
    with path.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:
            raise (error.__context__ if isinstance(error.__context__, OSError) else error) from None


def save_checkpoint(folder: Path, step: int, identity: dict[str, Any], state: dict[str, Any]) -> None:
    name, run = f"checkpoint-{step}", {"format_version": CHECKPOINT_FORMAT, "step": step, "identity": identity}
    try:
        # Under the name of the final save, which so clears up after a run that was killed here.
        with whole_files(folder / INDEX_NAME, only_own) as staged:
            (staged / name).mkdir()
            write_state(state, staged / name / STATE_NAME)
            (staged / name / RUN_NAME).write_bytes(json_bytes(run))
    except OSError as error:
        raise OSError(f"{error} Earlier checkpoints are whole: mend the cause, and resume.") from error
    for old in [path for path in checkpoints_in(folder) if step_of(path) <= step][:-KEPT]:
        discard(old)


def find_checkpoint(run: Run) -> Path | None:
    folder, name = run.output_dir, run.resume_from_checkpoint
    if not name:
        return None
    if name == "latest":
        return next(reversed(checkpoints_in(folder)), None)
    for path in (Path(name), folder / name):
        if (path / RUN_NAME).is_file():
            return path
    raise FileNotFoundError(f"{name} is not a checkpoint. Name a checkpoint-N folder, or latest.")


def read_run(checkpoint: Path) -> tuple[int, int, dict[str, Any]]:
    """Its format, step and identity."""
    with explained(f"{checkpoint} is damaged", "Resume from an earlier checkpoint."):
        run = json.loads((checkpoint / RUN_NAME).read_bytes())
        version, step, saved = run["format_version"], run["step"], run["identity"]
    if version > CHECKPOINT_FORMAT:
        raise ValueError(
            f"{checkpoint} is in format {version}, newer than this release reads. Upgrade pipeline_styldiff."
        )
    return version, step, EARLIER_SETTINGS | saved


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


def migrated(state: dict[str, Any], fresh: dict[str, Any]) -> dict[str, Any]:
    """From format 1 or 2, which had other names for the network, and gave `small` no critics and no average."""
    method = {re.sub(r"^(painter|model)\.", "network.", name): value for name, value in state["method"].items()}
    if "average" in fresh["method"].keys() - method.keys():
        weights = [value.flatten() for name, value in method.items() if name.startswith("network.")]
        method = fresh["method"] | method | {"average": torch.cat(weights)}
        state["optimizer"]["param_groups"].append(fresh["optimizer"]["param_groups"][-1])
    return state | {"method": method}


def load_state(checkpoint: Path, fresh: dict[str, Any]) -> dict[str, Any]:
    """`fresh` is the state of a run that has not begun."""
    version, _, _ = read_run(checkpoint)
    with explained(f"{checkpoint} is damaged", "Resume from an earlier checkpoint."):
        state = torch.load(checkpoint / STATE_NAME, map_location="cpu", weights_only=True)
        return migrated(state, fresh) if version < 3 else state

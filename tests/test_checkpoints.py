import dataclasses
import errno
import json
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from conftest import ANY_COLOUR, FIXTURES, ROOT, levels, load, photo, same_weights, train, train_blind, train_options

from pipeline_styldiff.bundled import PAINTING
from pipeline_styldiff.training.checkpoints import checkpoints_in
from pipeline_styldiff.training.presets import PRESETS

SCRIPT = ROOT / "training" / "train_styldiff.py"


def start(options, folder):
    """A run in a process of its own, once it has its first checkpoint."""
    process = subprocess.Popen([sys.executable, SCRIPT, *options], stderr=subprocess.PIPE, text=True)
    deadline = time.monotonic() + 200
    while not checkpoints_in(folder):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    return process


@pytest.mark.parametrize(
    ("preset", "number"), [("quick", signal.SIGKILL), ("quick", signal.SIGINT), ("paper", signal.SIGTERM)], ids=str
)
def test_a_broken_run_resumes_to_the_same_pixels(preset, number, parts, tmp_path, refused):
    options = {"max_train_steps": 30, "checkpointing_steps": 3, "gradient_accumulation_steps": 2}
    broken = tmp_path / "broken"
    process = start(train_options(parts, broken, preset, **options), broken)
    process.send_signal(number)
    errors = process.communicate()[1]
    assert not (broken / "model_index.json").exists() and "Traceback" not in errors
    if number != signal.SIGKILL:
        assert process.returncode == 130 and f"saved at step {checkpoints_in(broken)[-1].name.split('-')[1]}." in errors
    assert "unfinished run" in refused("train", *train_options(parts, broken, preset, **options))
    options["resume_from_checkpoint"] = "latest"
    assert "its seed was 0" in refused("train", *train_options(parts, broken, preset, **options, seed=1))
    assert "its painting was" in refused("train", *train_options(parts, broken, preset, **options, style=PAINTING))
    results = [
        load(train(parts, folder, preset, **options))(photo()).images[0] for folder in (broken, tmp_path / "unbroken")
    ]
    assert same_weights(broken, tmp_path / "unbroken") and levels(*results) == 0


def test_a_full_disk_leaves_the_last_checkpoint_whole(parts, tiny_style, tmp_path, refused, monkeypatch):
    save = torch.save

    def filling(state, file):
        save(state, file)
        if checkpoints_in(tmp_path):
            file.truncate(100)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", filling)
        assert "No space left" in refused("train", *train_options(parts, tmp_path, checkpointing_steps=2))
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint-2"]
    assert same_weights(train(parts, tmp_path, resume_from_checkpoint="latest"), tiny_style)
    assert not checkpoints_in(tmp_path)


def test_a_format_3_checkpoint_goes_on_without_colour(parts, tmp_path):
    whole = train_blind(parts, tmp_path / "whole", checkpointing_steps=3)
    shutil.copytree(whole / "checkpoint-3", checkpoint := tmp_path / "old" / "checkpoint-3")
    run = json.loads((checkpoint / "run.json").read_text()) | {"format_version": 3}
    del run["identity"]["sees_colour"], run["identity"]["warm_start"]
    (checkpoint / "run.json").write_text(json.dumps(run))
    resumed = train(parts, tmp_path / "old", resume_from_checkpoint="latest", max_train_steps=None)
    assert same_weights(resumed, whole) and not load(resumed).style.config.sees_colour


def test_a_format_6_checkpoint_goes_on_with_its_own_colour_losses(parts, tiny_style, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(PRESETS, "quick", dataclasses.replace(PRESETS["quick"], **ANY_COLOUR))
        whole = train(parts, tmp_path / "whole", checkpointing_steps=3)
    shutil.copytree(whole / "checkpoint-3", checkpoint := tmp_path / "old" / "checkpoint-3")
    run = json.loads((checkpoint / "run.json").read_text()) | {"format_version": 6}
    del run["identity"]["wide_colour"], run["identity"]["colour_neighbours"]
    (checkpoint / "run.json").write_text(json.dumps(run))
    resumed = train(parts, tmp_path / "old", resume_from_checkpoint="latest")
    assert same_weights(resumed, whole) and not same_weights(resumed, tiny_style)


def test_a_format_1_checkpoint_goes_on_with_its_own_settings(parts, tmp_path):
    """The fixture has what release 0.1.0 wrote beside the weights, and the shape of each tensor that it held."""
    old = json.loads((FIXTURES / "format-1" / "checkpoint.json").read_text())
    train_blind(parts, tmp_path / "new", max_train_steps=1, checkpointing_steps=1)
    shutil.copytree(tmp_path / "new" / "checkpoint-1", checkpoint := tmp_path / "old" / "checkpoint-3")
    state = torch.load(checkpoint / "state.pt")
    state["method"] = {name.replace("network.", "painter."): value for name, value in state["method"].items()}
    torch.save(state, checkpoint / "state.pt")
    assert {name: list(value.shape) for name, value in state["method"].items()} == old["method"]
    assert [len(group["params"]) for group in state["optimizer"]["param_groups"]] == old["optimizer"]
    run, new = old["run"], json.loads((checkpoint / "run.json").read_text())["identity"]
    run["identity"] |= {
        name: new[name] for name in ("projector", "base_model", "painting", "content", "mixed_precision")
    }
    (checkpoint / "run.json").write_text(json.dumps(run))
    config = load(train(parts, tmp_path / "old", resume_from_checkpoint="latest", max_train_steps=None)).style.config
    assert (config.levelling, config.card["training"]["l1_weight"], config.card["training"]["max_train_steps"]) == (
        0,
        2,
        6,
    )

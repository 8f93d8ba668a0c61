import errno
import json
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from conftest import FIXTURES, ROOT, levels, load, photo, python, train, train_options
from PIL import Image, ImageOps
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pipeline_styldiff.bundled import PAINTING
from pipeline_styldiff.training.checkpoints import checkpoints_in
from pipeline_styldiff.training.data import load_paintings

SCRIPT = ROOT / "training" / "train_styldiff.py"
WEIGHTS = "style/diffusion_pytorch_model.safetensors"


def same_weights(a, b):
    return (a / WEIGHTS).read_bytes() == (b / WEIGHTS).read_bytes()


def test_quality_fits_in_6_mb_with_the_most_steps(parts, tmp_path):
    train(parts, tmp_path, "quality", base_model=None, max_train_steps=1, num_inference_steps=8)
    assert (tmp_path / WEIGHTS).stat().st_size < 5.9e6
    assert {weight.dtype for name, weight in load_file(tmp_path / WEIGHTS).items() if "running" not in name} == {
        torch.float16
    }


def test_inversion_with_several_reverse_steps(parts, tmp_path):
    pipe, timesteps = load(train(parts, tmp_path, num_inversion_steps=4, num_inference_steps=2)), []
    pipe(photo(), num_inversion_steps=4, callback_on_step_end=lambda p, i, t, _: timesteps.append(t))
    assert timesteps == [300, 150]


def test_the_seed_decides_and_the_pictures_matter(parts, tiny_style, tmp_path):
    assert same_weights(train(parts, tmp_path / "same"), tiny_style)
    changes = [
        {"seed": 3},
        {"style": [parts / "painting.png", parts / "content"]},
        {"photorealistic": True},
        {"faithfulness": 0.9},
        {"t_trans": 201},
    ]
    for i, change in enumerate(changes):
        assert not same_weights(train(parts, tmp_path / str(i), **change), tiny_style)


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_gradient_checkpointing_keeps_fewer_tensors_and_learns_the_same(preset, parts, tmp_path):
    def kept_and_learned(name, **changes):
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: (kept.append(x.numel()), x)[1], lambda x: x):
            folder = train(parts, tmp_path / name, preset, mixed_precision="no", max_train_steps=2, **changes)
        return sum(kept), load(folder).style.weights()

    (plain, wanted), (saving, learned) = (
        kept_and_learned("plain"),
        kept_and_learned("saving", gradient_checkpointing=True),
    )
    assert saving < 0.9 * plain
    torch.testing.assert_close(learned, wanted, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("colour", ["white", "black"])
def test_a_blank_painting_trains(colour, parts, tmp_path):
    Image.new("RGB", (1, 1), colour).save(tmp_path / "blank.png")
    assert load(train(parts, tmp_path / "style", style=tmp_path / "blank.png"))(photo()).images[0].size == (96, 64)


def test_style_crop_leaves_out_a_frame(tmp_path):
    photo((160, 80)).save(tmp_path / "plain.png")
    ImageOps.expand(photo((160, 80)), (20, 10), "gold").save(tmp_path / "framed.png")
    plain, framed = (
        load_paintings([tmp_path / name], crop, 64)[0] for name, crop in (("plain.png", [0]), ("framed.png", [0.1]))
    )
    assert plain.shape == (1, 3, 64, 128) and torch.equal(plain, framed)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"style": "missing.jpg"}, "missing.jpg does not exist"),
        ({"style": __file__}, "is not a picture"),
        ({"content": ROOT / "training"}, "holds no pictures"),
        ({"max_train_steps": 0}, "--max_train_steps must be"),
        ({"num_inference_steps": 99}, "num_inference_steps must be"),
        ({"style_crop": 0.6}, "--style_crop is 0.6"),
        ({"resolution": 50}, "multiple of 16"),
        ({"base_model": "user/unknown"}, "Cannot fetch the model user/unknown"),
        ({"projector": "user/unknown"}, "Cannot load the projector user/unknown"),
        ({"hub_model_id": "user/style"}, "only with --push_to_hub"),
        ({"resume_from_checkpoint": "nowhere"}, "not a checkpoint"),
    ],
)
def test_bad_input_is_named_before_any_work(changes, cause, parts, tmp_path, refused, hub):
    assert cause in refused("train", *train_options(parts, tmp_path / "style", **changes))
    assert not (tmp_path / "style").exists()


def test_nothing_is_overwritten_unasked(parts, tiny_style, tmp_path, refused):
    assert "already holds a style" in refused("train", *train_options(parts, tiny_style))
    (tmp_path / "README.md").write_text("mine")
    assert "README.md is where the model card goes" in refused("train", *train_options(parts, tmp_path))
    assert same_weights(train(parts, tmp_path, overwrite=True), tiny_style)
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_nan_stops_the_run_and_saves_nothing(parts, tmp_path, refused):
    assert "NaN" in refused("train", *train_options(parts, tmp_path, learning_rate=1e6, max_train_steps=20))
    assert not (tmp_path / "model_index.json").exists()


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


def test_two_processes_end_alike_with_one_writer(parts, tmp_path):
    (tmp_path / "watch.py").write_text(f"""
import os, sys, torch
from pipeline_styldiff.cli import main
from pipeline_styldiff.training.runner import Runner
rank, loop, save = os.environ["RANK"], Runner.loop, Runner.save
file = f"{tmp_path}/weights{{rank}}"
Runner.loop = lambda self, *a: (loop(self, *a), torch.save(self.method.network.state_dict(), file))
Runner.save = lambda self: (open(f"{tmp_path}/writer{{rank}}", "w").close(), save(self))[1]
sys.exit(main(["train", *sys.argv[1:]]))
""")
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2, "--main_process_ip", "127.0.0.1"]
    options = train_options(parts, tmp_path / "style", gradient_accumulation_steps=2, checkpointing_steps=3)
    python(*launch, tmp_path / "watch.py", *options, env={"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": "lo"})
    torch.testing.assert_close(torch.load(tmp_path / "weights0"), torch.load(tmp_path / "weights1"), atol=0, rtol=0)
    assert [path.name for path in tmp_path.glob("writer*")] == ["writer0"]
    assert load(tmp_path / "style")(photo()).images[0].size == (96, 64)


def test_launching_the_module_with_a_tracker(parts, tmp_path):
    options = train_options(parts, tmp_path, report_to="tensorboard")
    python("-m", "accelerate.commands.launch", "-m", "pipeline_styldiff.training", *options)
    assert len(EventAccumulator(str(tmp_path / "logs" / "styldiff")).Reload().Scalars("structure")) == 6


def test_the_preset_is_chosen_by_hardware_and_said(parts, tmp_path, capsys):
    train(parts, tmp_path, None, max_train_steps=1)
    assert f"Preset {'quality' if torch.cuda.is_available() else 'quick'} (the default" in capsys.readouterr().out


def test_a_format_1_checkpoint_goes_on_with_its_own_settings(parts, tmp_path):
    """The fixture has what release 0.1.0 wrote beside the weights, and the shape of each tensor that it held."""
    old = json.loads((FIXTURES / "format-1" / "checkpoint.json").read_text())
    train(parts, tmp_path / "new", max_train_steps=1, checkpointing_steps=1)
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

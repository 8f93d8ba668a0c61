import pytest
import torch
from conftest import ROOT, WEIGHTS, load, photo, python, same_weights, train, train_options
from PIL import ImageOps
from safetensors.torch import load_file

from pipeline_styldiff.training.data import load_paintings


def test_quality_fits_in_6_mb_with_the_most_steps(parts, tmp_path):
    train(parts, tmp_path, "quality", base_model=None, max_train_steps=1, num_inference_steps=8)
    assert (tmp_path / WEIGHTS).stat().st_size < 5.9e6
    assert {x.dtype for name, x in load_file(tmp_path / WEIGHTS).items() if name.endswith("/up")} == {torch.int8}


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


def test_the_preset_is_chosen_by_hardware_and_said(parts, tmp_path, capsys):
    train(parts, tmp_path, None, max_train_steps=1)
    assert f"Preset {'quality' if torch.cuda.is_available() else 'quick'} (the default" in capsys.readouterr().out


def test_loading_the_projector_is_quiet_and_leaves_downloads_their_progress_bars(parts):
    script = f"""
from huggingface_hub.utils import are_progress_bars_disabled
from pipeline_styldiff.training.losses.features import Projector
Projector({str(parts / "dino")!r})
print(are_progress_bars_disabled())"""
    done = python("-c", script)
    assert (done.stdout, done.stderr) == ("False\n", "")

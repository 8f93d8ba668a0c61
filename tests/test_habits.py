"""What users of diffusers do by habit works, or is refused in plain words."""

import copy
import functools
import inspect
import json
import pickle
import shutil
from pathlib import Path

import pytest
import torch
from conftest import FIXTURES, cli, levels, load, photo, python, tiny_unet, train, train_blind
from diffusers import DDIMScheduler, DDPMPipeline, EulerDiscreteScheduler, UNet2DModel
from diffusers.callbacks import MultiPipelineCallbacks, PipelineCallback
from huggingface_hub import constants
from safetensors.torch import save_file

from pipeline_styldiff import ArbitraryStylePipeline, StyleDiffusionPipeline, paint_frames
from pipeline_styldiff.cli import build_parser
from pipeline_styldiff.declaring import declared
from pipeline_styldiff.imaging.filters import luma
from pipeline_styldiff.loading import load_any_pipeline
from pipeline_styldiff.options import Options, StyleOptions
from pipeline_styldiff.painters.thin import ThinPainter

KINDS = ["adapter", "full", "arbitrary"]
PHOTO = photo((32, 32))


def loaded(kind, **options):
    pipe = load_any_pipeline(FIXTURES / "format-1" / kind, **options)
    pipe.set_progress_bar_config(disable=True)
    return pipe


def painted(pipe, **options):
    painting = {"style_image": photo()} if isinstance(pipe, ArbitraryStylePipeline) else {}
    return pipe(PHOTO, **painting | options).images[0]


@pytest.mark.parametrize("kind", KINDS)
def test_copies_and_offloading_paint_the_same(kind):
    pipe = loaded(kind, torch_dtype=torch.float32)
    wanted, cls = painted(pipe), type(pipe)
    mapped = cls.from_pretrained(FIXTURES / "format-1" / kind, device_map="cpu", dtype=torch.float32, variant=None)
    shared, offloaded = cls.from_pipe(pipe), copy.deepcopy(pipe)
    offloaded.enable_model_cpu_offload(device="cpu")
    for other in (
        pickle.loads(pickle.dumps(pipe)),
        mapped,
        shared,
        offloaded,
        cls(**pipe.components).to(torch.float32),
    ):
        assert levels(painted(other), wanted) == 0
    assert shared.stored_model is pipe.stored_model


def test_to_takes_its_arguments_in_any_order():
    for args, kwargs in [
        ((torch.float16, "cpu"), {}),
        ((torch.float16,), {"device": "cpu"}),
        (("cpu",), {"torch_dtype": torch.float16}),
    ]:
        pipe = loaded("adapter").to(*args, **kwargs)
        assert (pipe.device.type, pipe.dtype) == ("cpu", torch.float16)


def test_offloading_puts_the_style_on_its_device_for_the_call_alone():
    pipe, seen = loaded("adapter"), []
    pipe.enable_model_cpu_offload(device="meta")
    pipe.style.to = lambda device: seen.append(torch.device(device).type)
    pipe(PHOTO, strength=0)
    assert pipe.device.type == "meta" and seen == ["meta", "cpu"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_to_the_weights_shows_in_the_next_call(kind):
    pipe = loaded(kind)
    before, weights = painted(pipe), pipe.stored_model.state_dict()
    kept = {name: weight.clone() for name, weight in weights.items()}
    for name, weight in weights.items():
        weight.data.add_(0.3 if name.endswith(("conv_out/bias", "to_pixels.2.bias")) else 0)
    assert levels(painted(pipe), before) > 3
    pipe.stored_model.load_state_dict(kept)
    assert levels(painted(pipe), before) == 0


def test_a_pipeline_callback_gets_the_tensors_that_it_names():
    class Watcher(PipelineCallback):
        tensor_inputs = ("pred_original_sample",)

        def callback_fn(self, pipe, step, timestep, tensors):
            seen.append(list(tensors))
            return tensors

    seen = []
    for callback in (Watcher(), MultiPipelineCallbacks([Watcher()])):
        painted(loaded("adapter"), callback_on_step_end=callback)
    assert seen == [["pred_original_sample"]] * 2


def test_another_schedule_counts_and_another_scheduler_is_refused():
    pipe = loaded("full")
    before = painted(pipe)
    pipe.scheduler = DDIMScheduler.from_config(pipe.scheduler.config, beta_end=0.04)
    assert levels(painted(pipe), before) > 0.5
    pipe.scheduler = EulerDiscreteScheduler.from_config(pipe.scheduler.config)
    with pytest.raises(ValueError, match="EulerDiscreteScheduler does not apply"):
        painted(pipe)


@pytest.mark.parametrize(
    ("habit", "cause"),
    [
        (lambda pipe: painted(pipe, preserve_color="false"), "preserve_color must be a number from 0 to 1"),
        (lambda pipe: painted(pipe, generator=3), r"manual_seed\(seed\)"),
        (lambda pipe: painted(pipe, guidance_scale=7), "guidance_scale does not apply"),
        (lambda pipe: pipe("https://example.invalid/photo.jpg"), "web address"),
        (lambda pipe: pipe.load_style("https://example.invalid/user/style"), "web address"),
        (lambda pipe: painted(type(pipe).from_pipe(pipe, scheduler=DDIMScheduler(prediction_type="sample"))), "noise"),
        (lambda pipe: pipe.enable_sequential_cpu_offload(), "Use enable_model_cpu_offload"),
        (lambda pipe: pipe.save_pretrained("unused", variant="fp16"), "variant='fp16' does not apply"),
        (lambda pipe: load("starry", variant="fp16"), "variant does not apply"),
        (lambda pipe: type(pipe).from_pipe(DDPMPipeline(pipe.unet, pipe.scheduler)), "has no style"),
    ],
)
def test_what_cannot_apply_is_refused_plainly(habit, cause):
    with pytest.raises((ValueError, TypeError, OSError), match=cause):
        habit(loaded("adapter"))


def test_python_and_the_command_line_show_what_each_option_declares():
    parameters = inspect.signature(StyleDiffusionPipeline.__call__).parameters
    assert list(parameters) == ["self", "image", *declared(StyleOptions)]
    flags = build_parser()._subparsers._group_actions[0].choices["apply"]._option_string_actions
    for name in ("strength", "brush_size", "tile_size"):
        field = declared(Options)[name]
        assert parameters[name].default == field.default
        assert field.metadata["help"] in StyleDiffusionPipeline.__call__.__doc__
        assert field.metadata["help"] in flags[f"--{name}"].help and str(field.default) in flags[f"--{name}"].help


def test_a_painter_sees_the_mask_where_it_sees_the_photo(monkeypatch):
    seen, forward = [], ThinPainter.forward_process
    monkeypatch.setattr(
        ThinPainter, "forward_process", lambda self, canvas: (seen.append(canvas), forward(self, canvas))[1]
    )
    frames = [photo((200, 120)).crop((shift, 0, shift + 128, 120)) for shift in (0, 5)]
    list(paint_frames(loaded("adapter"), frames[:1], mask_image=frames[0].convert("L"), brush_size=2))
    list(paint_frames(loaded("adapter"), frames, mask_image=frames[1].convert("L")))
    for canvas in (seen[0], seen[-1]):
        assert (canvas.mask - (luma(canvas.photo) / 2 + 0.5)).abs().mean() < 0.02
    assert seen[0].mask.shape == (1, 1, 60, 64) and seen[-1].mask.shape[2:] == seen[-1].photo.shape[2:]


def test_starry_paints_without_building_its_base(monkeypatch):
    built, build = [], UNet2DModel.__init__
    monkeypatch.setattr(
        UNet2DModel,
        "__init__",
        functools.wraps(build)(lambda self, *a, **k: (build(self, *a, **k), built.append(self))[0]),
    )
    pipe = load("starry")
    wanted = painted(pipe.to("cpu"))
    assert max(unet.num_parameters() for unet in built) < 10**7 < pipe.unet.num_parameters()
    assert levels(painted(load("starry", unet=pipe.unet)), wanted) == 0


@pytest.fixture
def pushed(hub, parts, tmp_path):
    hub.add_folder("maker/base", parts / "base")
    options = {"base_model": "maker/base", "push_to_hub": True, "hub_model_id": "user/style", "include_base": True}
    return train(parts, tmp_path / "style", max_train_steps=1, **options)


def test_a_base_that_is_at_hand_is_not_downloaded(pushed, hub, tiny_style, parts):
    pipe = load(tiny_style)
    painted(pipe, styles=["user/style"])
    pipe.load_style("user/style")
    load("user/style", unet=pipe.unet)
    assert not any(name.startswith("user/style/unet") for name in hub.downloads)


@pytest.mark.parametrize("left_out", [None, "_base_cut_crc32"], ids=["new", "as from 0.2.0"])
def test_damage_to_the_part_of_a_base_that_paints_is_noticed(left_out, pushed, tmp_path):
    load(pushed).save_pretrained(tmp_path / "bare")
    config = tmp_path / "bare" / "style" / "config.json"
    config.write_text(
        json.dumps({key: value for key, value in json.loads(config.read_text()).items() if key != left_out})
    )
    assert levels(painted(load(tmp_path / "bare")), painted(load(pushed))) == 0
    (file,) = Path(constants.HF_HUB_CACHE).glob("models--maker--base/snapshots/*/*.safetensors")
    save_file(tiny_unet(seed=1).state_dict(), file.resolve())
    with pytest.raises(ValueError, match="Wrong base model"):
        painted(load(tmp_path / "bare"))


OWN_CODE = """
import pickle, sys, torch
sys.modules["pipeline_styldiff"] = None
from diffusers import DiffusionPipeline
from PIL import Image

def load(source, **options):
    return DiffusionPipeline.from_pretrained(source, custom_pipeline=source, trust_remote_code=True, **options)

def paint(pipe, **options):
    return pipe(Image.open("photo.png"), **options).images[0].tobytes()

pipe = load("bare", device_map="cpu")
wanted = paint(pipe)
assert paint(pickle.loads(pickle.dumps(pipe))) == paint(type(pipe).from_pipe(pipe)) == wanted
assert paint(pipe, styles=["user/style"]) == wanted
assert paint(pipe, styles=["blind"]) == paint(load("blind")) != wanted == paint(load("blind"), styles=["bare"])
paper = load("paper")
assert wanted != paint(pipe, t_remov=301) != paint(pipe, styles=[pipe.style, paper.style])
pipe.save_pretrained(".", variant=None, safe_serialization=True)
assert paint(load(".")) == wanted
refused = {"exists": lambda: pipe.save_pretrained("paper"), "another kind": lambda: paint(pipe, styles=["paper"])}
for cause, habit in refused.items():
    try:
        habit()
    except (OSError, ValueError) as error:
        assert cause in str(error), error
    else:
        raise AssertionError(cause)
"""


def test_habits_in_a_saved_styles_own_code(pushed, paper_style, parts, tmp_path):
    desk = tmp_path / "desk"
    load(pushed).save_pretrained(desk / "bare")
    shutil.copytree(paper_style, desk / "paper")
    train_blind(parts, desk / "blind", max_train_steps=1)
    PHOTO.save(desk / "photo.png")
    python("-c", OWN_CODE, cwd=desk, env={"HF_MODULES_CACHE": str(tmp_path / "modules")})


def test_an_arbitrary_model_is_distilled_after_one_painting(parts, small_distill, tmp_path):
    teacher = FIXTURES / "format-1" / "arbitrary"
    options = ["--style_image", parts / "painting.png", "--base_model", parts / "base", *small_distill]
    assert cli("distill", teacher, "--output_dir", tmp_path, *options) == 0
    assert levels(painted(load(tmp_path)), PHOTO) > 0 and load(tmp_path).style.config.levelling == 0

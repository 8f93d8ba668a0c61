import dataclasses
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import transformers
from diffusers import UNet2DModel
from hub_stand_in import StandInHub
from huggingface_hub import constants
from hypothesis import settings
from PIL import Image

from pipeline_styldiff import StyleDiffusionPipeline
from pipeline_styldiff.bundled import PAINTING, PHOTOS
from pipeline_styldiff.cli import main
from pipeline_styldiff.training.presets import PRESETS

ROOT = Path(__file__).parents[1]
FIXTURES = Path(__file__).parent / "fixtures"
WEIGHTS = "style/diffusion_pytorch_model.safetensors"
LONGEST = (
    "test_studio_painting",
    "test_studio_styles",
    "test_strokes",
    "test_checkpoints",
    "test_fast_paths",
    "test_export",
    "test_launching",
)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that both workers end on short ones."""
    items.sort(key=lambda item: item.path.stem not in LONGEST)


def shared(*parts):
    path = ROOT.parent.joinpath("shared", *parts)
    if not path.exists():
        pytest.skip(f"needs ../shared/{'/'.join(parts)}, which may not be redistributed")
    return path


def photo(size=(96, 64), name="macaw"):
    return Image.open(PHOTOS / f"{name}.jpg").convert("RGB").resize(size)


def portrait(side=256):
    """The head and shoulders of an astronaut, whom the face finder never saw in training."""
    return Image.open(ROOT / "examples" / "photos" / "astronaut.jpg").resize((side, side), box=(96, 0, 352, 256))


def levels(a, b):
    """The mean difference of two pictures, from 0 to 255."""
    return float(np.abs(np.asarray(a, float) - np.asarray(b, float)).mean())


def same_weights(a, b):
    return (a / WEIGHTS).read_bytes() == (b / WEIGHTS).read_bytes()


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def cli(*arguments):
    return main([str(argument) for argument in arguments])


def python(*arguments, env=None, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def load(source, **options):
    pipe = StyleDiffusionPipeline.from_pretrained(source, **options)
    pipe.set_progress_bar_config(disable=True)
    return pipe


def tiny_unet(seed=0, **changes):
    torch.manual_seed(seed)
    config = {
        "block_out_channels": (16, 16, 16),
        "down_block_types": ("DownBlock2D", "DownBlock2D", "AttnDownBlock2D"),
        "up_block_types": ("AttnUpBlock2D", "UpBlock2D", "UpBlock2D"),
        "layers_per_block": 1,
        "norm_num_groups": 4,
        "attention_head_dim": 16,
    }
    return UNet2DModel(**config | changes)


@pytest.fixture(scope="session")
def parts(tmp_path_factory):
    """Small models of the real classes with random weights, two photos and a painting."""
    folder = tmp_path_factory.mktemp("parts")
    tiny_unet().save_pretrained(folder / "base")
    sizes = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}
    text = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    clip = transformers.CLIPConfig(text_config=text, vision_config=sizes | {"intermediate_size": 64}, projection_dim=24)
    transformers.CLIPModel(clip).save_pretrained(folder / "clip")
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(folder / "dino")
    transformers.ViTModel(transformers.ViTConfig(**sizes, intermediate_size=64)).save_pretrained(folder / "vit")
    for name in ("clip", "dino"):
        preprocessing = '{"crop_size": 32, "image_mean": [0.48, 0.45, 0.4], "image_std": [0.26, 0.25, 0.27]}'
        (folder / name / "preprocessor_config.json").write_text(preprocessing)
    vgg = {}
    for i in (0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25, 28, 30, 32, 34):
        vgg[f"features.{i}.weight"] = torch.nn.init.kaiming_normal_(torch.empty(8, 8 if i else 3, 3, 3))
        vgg[f"features.{i}.bias"] = torch.full((8,), 0.1)
    torch.save(vgg, folder / "vgg.pth")
    (folder / "content").mkdir()
    for name in ("cow", "owl"):
        photo((160, 120), name).save(folder / "content" / f"{name}.png")
    Image.open(PAINTING).resize((120, 96)).save(folder / "painting.png")
    return folder


def train_options(parts, output, preset="quick", **changes):
    options = {"style": parts / "painting.png", "content": parts / "content", "base_model": parts / "base"}
    options |= {"preset": preset, "output_dir": output}
    if preset == "paper":
        options |= {"projector": parts / "clip", "resolution": 32, "style_size": 32, "num_train_epochs": 2}
        options |= {
            "num_inversion_steps": 4,
            "num_inference_steps": 3,
            "num_removal_steps": 4,
            "reconstruction_passes": 2,
        }
        options |= {"learning_rate": 1e-4, "mixed_precision": "no"}
    else:
        options |= {"projector": parts / "dino", "resolution": 48, "style_size": 64, "max_train_steps": 6}
    arguments = []
    for name, value in (options | changes).items():
        if value is not None:
            arguments += [f"--{name}", *([] if value is True else value if isinstance(value, list) else [value])]
    return [str(argument) for argument in arguments]


def train(parts, output, preset="quick", **changes):
    assert cli("train", *train_options(parts, output, preset, **changes)) == 0
    return output


ANY_COLOUR = {"wide_colour": 1.0, "colour_neighbours": 1}  # as `quick` was up to checkpoint format 6


def train_blind(parts, output, **changes):
    """As releases did whose styles saw no colour."""
    with mock.patch.dict(PRESETS, quick=dataclasses.replace(PRESETS["quick"], sees_colour=False, **ANY_COLOUR)):
        return train(parts, output, **changes)


@pytest.fixture(scope="session")
def tiny_style(parts, tmp_path_factory):
    return train(parts, tmp_path_factory.mktemp("styles") / "tiny")


@pytest.fixture(scope="session")
def other_style(parts, tmp_path_factory):
    return train(parts, tmp_path_factory.mktemp("styles") / "other", seed=1, style=parts / "content" / "owl.png")


@pytest.fixture(scope="session")
def paper_style(parts, tmp_path_factory):
    return train(parts, tmp_path_factory.mktemp("styles") / "paper", "paper")


@pytest.fixture(scope="session")
def small_distill(parts):
    """Options that keep `styldiff distill` to seconds."""
    return ["--content", parts / "content", "--projector", parts / "dino", "--resolution", 48, "--max_train_steps", 4]


@pytest.fixture(scope="session")
def starry():
    """The bundled style on its real base."""
    return load("starry")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with StandInHub(tmp_path / "hub", monkeypatch) as stand_in:
        yield stand_in


@pytest.fixture
def hub_and_real_base(starry, request):
    """The stand-in, with the bundled style's base in its cache."""
    cached_base = Path(constants.HF_HUB_CACHE, "models--google--ddpm-cifar10-32")
    hub = request.getfixturevalue("hub")
    Path(constants.HF_HUB_CACHE).mkdir(parents=True)
    Path(constants.HF_HUB_CACHE, cached_base.name).symlink_to(cached_base)
    return hub


@pytest.fixture
def refused(capsys):
    """Runs a command that must fail with one line, and returns the line."""

    def run(*arguments):
        capsys.readouterr()
        assert cli(*arguments) == 1
        lines = [line for line in capsys.readouterr().err.splitlines() if "styldiff: " in line]
        assert len(lines) == 1
        return lines[0]

    return run

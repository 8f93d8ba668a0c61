import json
import os
import shutil

import pytest
import torch
from conftest import FIXTURES, cli, levels, load, photo, portrait, python
from PIL import Image

from pipeline_styldiff import ArbitraryStylePipeline
from pipeline_styldiff.loading import load_any_pipeline
from pipeline_styldiff.models.weights import WEIGHTS_NAME

STOCK = """
import sys
sys.modules["pipeline_styldiff"] = sys.modules["pillow_heif"] = None
from diffusers import DiffusionPipeline
from PIL import Image
folder, *sources = sys.argv[1:]
for i, source in enumerate(sources):
    pipe = DiffusionPipeline.from_pretrained(source, custom_pipeline=source, trust_remote_code=True)
    painting = [Image.open(f"{folder}/photo.png").rotate(180)] * hasattr(pipe, "encode_style")
    pipe(Image.open(f"{folder}/photo.png"), *painting, strength=0.9).images[0].save(f"{folder}/{i}.png")
    pipe.save_pretrained(f"{folder}/again{i}")
"""


def stock_results(folder, *sources, env=None, picture=None):
    """What stock diffusers paints, with this package blocked."""
    (picture or photo()).save(folder / "photo.png")
    python("-c", STOCK, folder, *sources, cwd=folder, env={"HF_MODULES_CACHE": str(folder / "modules")} | (env or {}))
    return [Image.open(folder / f"{i}.png") for i in range(len(sources))]


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.fixture
def copy(tiny_style, tmp_path):
    return shutil.copytree(tiny_style, tmp_path / "copy")


def test_layout(starry, tmp_path):
    starry.save_pretrained(tmp_path)
    assert sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")) == [
        *("README.md", "face_finder/config.json", f"face_finder/{WEIGHTS_NAME}", "face_finder/finder.py"),
        *("model_index.json", "pipeline.py", "scheduler/scheduler_config.json"),
        *("style/adapter.py", "style/config.json", f"style/{WEIGHTS_NAME}"),
    ]
    index, config = (json.loads((tmp_path / name).read_text()) for name in ("model_index.json", "style/config.json"))
    assert index["_class_name"] == "StyleDiffusionPipeline"
    assert [index[name] for name in ("style", "scheduler", "unet")] == [
        ["adapter", "Style"],
        ["diffusers", "DDIMScheduler"],
        [None, None],
    ]
    assert (config["format_version"], config["base"]["id"], len(config["base"]["revision"])) == (
        6,
        "google/ddpm-cifar10-32",
        40,
    )


def test_stock_diffusers_paints_the_same_pixels_from_folders(starry, tiny_style, paper_style, tmp_path):
    starry.save_pretrained(tmp_path / "starry")
    styles = [tmp_path / "starry", tiny_style, paper_style]
    for i, (style, result) in enumerate(
        zip(styles, stock_results(tmp_path, *styles, picture=portrait(96)), strict=True)
    ):
        for source in (style, tmp_path / f"again{i}"):
            assert levels(load(source)(portrait(96), strength=0.9).images[0], result) == 0


def test_a_format_1_style_paints_its_picture():
    folder = FIXTURES / "format-1"
    for name in ("adapter", "inverted", "full"):
        result = load(folder / name, torch_dtype=torch.float32)(folder / "photo.png").images[0]
        stored = Image.open(folder / f"{name}.png")
        assert levels(result, stored) <= 2
        assert levels(*(x.crop((0, 0, x.width, 1)) for x in (result, stored))) <= 0.5  # a small picture is mostly edge
    pipe = ArbitraryStylePipeline.from_pretrained(folder / "arbitrary", torch_dtype=torch.float32)
    assert (
        levels(pipe(folder / "photo.png", folder / "painting.png").images[0], Image.open(folder / "arbitrary.png")) <= 2
    )


def test_a_format_2_style_paints_its_picture():
    pipe = load(FIXTURES / "format-2" / "adapter", torch_dtype=torch.float32)
    result = pipe(FIXTURES / "format-1" / "photo.png").images[0]
    assert levels(result, Image.open(FIXTURES / "format-2" / "adapter.png")) <= 2


@pytest.mark.parametrize("kind", ["adapter", "arbitrary"])
def test_format_5_paints_its_picture(kind):
    pipe = load_any_pipeline(FIXTURES / "format-5" / kind, torch_dtype=torch.float32)
    options = {"style_image": FIXTURES / "format-1" / "painting.png"} if kind == "arbitrary" else {}
    result = pipe(FIXTURES / "format-1" / "photo.png", **options).images[0]
    assert (
        pipe.stored_model.config.sees_colour and levels(result, Image.open(FIXTURES / "format-5" / f"{kind}.png")) <= 2
    )


def test_a_format_3_style_paints_its_picture():
    pipe = load(FIXTURES / "format-3" / "adapter", torch_dtype=torch.float32)
    stored = Image.open(FIXTURES / "format-3" / "adapter.png")
    assert (
        levels(pipe(portrait(128)).images[0], stored)
        <= 2
        < levels(pipe(portrait(128), preserve_faces=0).images[0], stored)
    )


def test_a_self_contained_save_needs_no_hub(starry, tmp_path, request):
    assert cli("save", "starry", "--output_dir", tmp_path / "whole", "--include_base") == 0
    hub = request.getfixturevalue("hub")
    assert levels(load(tmp_path / "whole")(photo()).images[0], starry(photo()).images[0]) == 0
    assert not hub.downloads


def test_load_style_leaves_no_trace(tiny_style, other_style, paper_style):
    pipe = load(tiny_style)
    first, base = pipe(photo()).images[0], pipe.unet
    for style in (other_style, paper_style, tiny_style):
        pipe.load_style(style)
        assert pipe.unet is base and levels(pipe(photo()).images[0], load(style)(photo()).images[0]) == 0
    pipe.load_style("starry")
    assert pipe.unet is not base and levels(pipe(photo()).images[0], first) > 5


def test_saving_replaces_another_style_only_when_asked(copy, other_style):
    other = load(other_style)
    with pytest.raises(FileExistsError, match="overwrite"):
        other.save_pretrained(copy)
    load(copy).save_pretrained(copy)
    other.save_pretrained(copy, overwrite=True)
    assert load(copy).style.digest() == other.style.digest() and (copy / "previews").exists()


def test_a_failed_save_leaves_the_old_style_whole(copy, other_style, monkeypatch):
    before = load(copy).style.digest()
    monkeypatch.setattr(os, "fsync", lambda _: open("/no/such/disk"))  # noqa: SIM115
    with pytest.raises(OSError):
        load(other_style).save_pretrained(copy, overwrite=True)
    assert load(copy).style.digest() == before and not list(copy.glob(".*"))


def test_loading_runs_none_of_the_folders_code(copy, tiny_style):
    for file in copy.rglob("*.py"):
        file.write_text("raise SystemExit('the code ran')")
    edit(copy / "model_index.json", scheduler=["os", "system"])
    assert levels(load(copy)(photo()).images[0], load(tiny_style)(photo()).images[0]) == 0


@pytest.mark.parametrize("part", ["style", "unet"])
def test_pickles_are_never_read(part, copy):
    torch.save({}, copy / part / "diffusion_pytorch_model.bin")
    (copy / part / "diffusion_pytorch_model.safetensors").unlink()
    with pytest.raises(OSError, match="safetensors"):
        load(copy)


@pytest.mark.parametrize(
    "base",
    [
        {"id": "/etc/base", "revision": "a" * 40},
        {"id": "../base", "revision": "a" * 40},
        {"id": "http://127.0.0.1/base.pt", "revision": "a" * 40},
        {"id": "user/base", "revision": "main"},
        {"id": "user/base", "revision": "a" * 40, "subfolder": "../.."},
        "user/base",
    ],
)
def test_a_style_cannot_name_a_path_or_an_address(base, copy, hub):
    edit(copy / "model_index.json", unet=[None, None])
    edit(copy / "style" / "config.json", base=base)
    with pytest.raises(ValueError, match="Hub id with a commit"):
        load(copy)


@pytest.mark.parametrize(
    "file", ["model_index.json", "scheduler/*", "style/*.json", "style/*.safetensors", "unet/*.safetensors"]
)
def test_a_file_cut_short_is_named(file, copy):
    (path,) = copy.glob(file)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(OSError, match=r"damaged|readable|whole"):
        load(copy)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 7}, "newer than format 6"),
        ({"preserve_faces": "yes"}, "preserve_faces must be a number"),
        ({"method": "magic"}, "damaged"),
        ({"t_trans": "high"}, "damaged"),
        ({"rank": 2}, "do not fit"),
        ({"base_checksums": ["0"]}, "Wrong base model"),
    ],
)
def test_bad_settings_are_named(changes, cause, copy):
    edit(copy / "style" / "config.json", **changes)
    with pytest.raises((ValueError, OSError), match=cause):
        load(copy)(photo())


def test_a_flipped_bit_in_the_weights_is_noticed(copy):
    (path,) = copy.glob("style/*.safetensors")
    data = bytearray(path.read_bytes())
    data[-100] ^= 1
    path.write_bytes(data)
    with pytest.raises(OSError, match="damaged"):
        load(copy)

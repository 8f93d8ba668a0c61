"""Whole jobs on a stand-in GPU: no tensor is left behind, and a Mac gets only operations that it has."""

import functools
import re
from pathlib import Path

import pytest
import torch
import torchgen
import yaml
from conftest import FIXTURES, cli, levels, load, photo, portrait, seeded, train_options
from gpu_stand_in import stand_in_gpu
from PIL import Image

from pipeline_styldiff import ArbitraryStylePipeline, paint_frames

OLD = FIXTURES / "format-1"
STYLES = {"adapter": FIXTURES / "format-2" / "adapter", "inverted": OLD / "inverted", "paper": OLD / "full"}
STYLES["instant"] = FIXTURES / "format-4" / "instant"
STYLES["colour"] = FIXTURES / "format-5" / "adapter"
MODELS = {"arbitrary": OLD / "arbitrary", "arbitrary in colour": FIXTURES / "format-5" / "arbitrary"}
MEASURES = ["subject", "likeness", "brushwork", "clip_score", "style_loss", "content_loss", "structure", "ghost"]


@functools.cache
def dispatch_table():
    """Each operation's entry, as text: parsing all of them takes seconds."""
    text = (Path(torchgen.__path__[0]) / "packaged/ATen/native/native_functions.yaml").read_text(encoding="utf-8")
    return {re.match(r"- func: ([\w.]+)", entry)[1]: entry for entry in re.split(r"(?m)^(?=- func: )", text)[1:]}


def mps_has(name):
    if name not in dispatch_table():  # generated from one that is there
        return mps_has(name.partition(".")[0])
    (entry,) = yaml.safe_load(dispatch_table()[name])
    backends = set(re.findall(r"\w+", " ".join(entry.get("dispatch", ()))))
    if "MPS" in backends or any(backend.startswith("Composite") for backend in backends):
        return True
    return mps_has(entry["structured_delegate"]) if "structured_delegate" in entry else not backends


def lacking_on_mps(gpu):
    names = {str(operation).removeprefix("aten.").removesuffix(".default") for operation in gpu.operations}
    assert "convolution" in names, "nothing ran on the GPU"
    # Attention picks its kernel by the device, and so picked the CPU's here.
    names = {name for name in names if "attention_for_cpu" not in name and not name.startswith("profiler.")}
    return {name for name in names if not mps_has(name)} | (gpu.dtypes & {torch.float64, torch.complex128})


def test_the_trace_finds_what_mps_lacks():
    with stand_in_gpu("mps") as gpu:
        x = torch.ones(1, 1, 4, 4, device="mps")
        torch.conv2d(x, x), torch.geqrf(x), x.double(), torch.linalg.eig(x.cpu())
    assert lacking_on_mps(gpu) == {"geqrf", torch.float64}


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(2),
        lambda x: torch.cat([x.sin()[:1], x.cpu()]),
        lambda x: torch.nn.Linear(2, 2)(x),
        lambda x: torch.zeros(()).add_(x.sum()),
        lambda x: torch.ones(2)[x.long()],
        lambda x: torch.randn(2, device=x.device, generator=seeded(0)),
        lambda x: x.numpy(),
    ],
)
def test_the_stand_in_refuses_what_a_gpu_does(mistake):
    with stand_in_gpu():
        mistake(torch.ones(2))
        with pytest.raises((RuntimeError, TypeError), match="device"):
            mistake(torch.ones(2).to("cuda"))


def test_a_network_left_on_the_cpu_is_found(monkeypatch):
    with stand_in_gpu():
        pipe = load(STYLES["adapter"]).to("cuda")
        monkeypatch.setattr(torch.nn.Module, "to", lambda self, *_, **__: self)
        with pytest.raises(RuntimeError, match="same device"):
            pipe(photo())


def on_mps(kind):
    """A pipeline, and the options that each of its calls needs."""
    if kind in STYLES:
        return load(STYLES[kind]).to("mps"), {}
    pipe = ArbitraryStylePipeline.from_pretrained(MODELS[kind]).to("mps")
    return pipe, {"style_image": pipe.encode_style(photo(name="owl"))}


@pytest.mark.parametrize("kind", [*STYLES, *MODELS])
def test_painting_stays_on_the_gpu_and_needs_nothing_that_mps_lacks(kind):
    small = portrait(64).crop((0, 0, 64, 56))
    controls = {"strength": 0.6, "preserve_color": True, "preserve_tones": 0.5, "brush_size": 4}
    face_mask = Image.new("L", small.size)
    face_mask.paste(255, (0, 0, 16, 16))
    controls |= {"mask_image": Image.new("L", small.size, 200), "face_mask": face_mask}
    with stand_in_gpu("mps") as gpu:
        pipe, own = on_mps(kind)
        result = pipe(small, **own, **controls).images[0]
        if kind in MODELS:
            pipe(small, [own["style_image"]] * 2, style_weights=[1, 2], generator=seeded(1))
        elif kind == "paper":
            pipe(small, num_inversion_steps=0, num_inference_steps=1, t_remov=2, generator=seeded(1))
        elif kind == "adapter":
            pipe(small, styles=[pipe.style, STYLES[kind]], style_weights=[1, 2], generator=seeded(1), output_type="np")
            pipe([small, small], content_extractor=lambda picture: picture.convert("L"), output_type="pt")
            pipe(photo((640, 288)), tile_size=128)
            pipe.remove_style(small, 0), pipe.remove_style(small, 50)
        if kind in ("adapter", "instant", *MODELS):
            list(paint_frames(pipe, [small, small.rotate(0, translate=(3, 1))], preserve_faces=1, **own))
        pipe.to("cpu", torch.float32)
    own = {"style_image": photo(name="owl")} if own else {}
    assert levels(result, pipe(small, **own, **controls).images[0]) < 0.5
    assert lacking_on_mps(gpu) == set()


def test_a_print_stays_on_the_gpu_and_needs_nothing_that_mps_lacks():
    picture = Image.new("RGB", (768, 768), "wheat")
    picture.paste("black", (100, 100, 103, 140))
    with stand_in_gpu("mps") as gpu:
        pipe = load(FIXTURES / "format-6" / "instant").to("mps")
        result = pipe(picture, brush_size=8).images[0]
        pipe.to("cpu", torch.float32)
    assert levels(result, pipe(picture, brush_size=8).images[0]) < 0.5
    assert lacking_on_mps(gpu) == set()


def training_command(method, parts, output):
    short = ["--max_train_steps", 1, "--train_batch_size", 1, "--resolution", 48, "--output_dir", output]
    content, dino = ["--content", parts / "content"], ["--projector", parts / "dino"]
    arbitrary = ["train-arbitrary", "--styles", parts / "content", *content, *short]
    paper = {"gram_weight": 1, "vgg": parts / "vgg.pth", "reconstruction_passes": 1, "max_train_steps": 2}
    paper |= {"resolution": 48}  # not the projector's own size, as in a real run
    return {
        "quick": ["train", *train_options(parts, output, max_train_steps=1, num_content=1)],
        "paper": ["train", *train_options(parts, output, "paper", num_content=1, num_inference_steps=2, **paper)],
        "distill": ["distill", STYLES["adapter"], *content, "--num_content", 1, *dino, *short],
        "arbitrary": [*arbitrary, *dino],
        "arbitrary paper": [*arbitrary, "--preset", "paper", "--vgg", parts / "vgg.pth"],
    }[method]


@pytest.mark.parametrize("method", ["quick", "paper", "distill", "arbitrary", "arbitrary paper"])
def test_training_stays_on_the_gpu_and_is_kept_off_mps(method, parts, tmp_path, refused, capsys):
    command = training_command(method, parts, tmp_path)
    with stand_in_gpu("mps"):
        assert "MPS backend lacks" in refused(*command, "--device", "mps")
    with stand_in_gpu() as gpu:
        assert cli(*command, "--device", "cuda:0") == 0
    assert " on cuda" in capsys.readouterr().out
    # Once a torch has this gradient, and a sound one for batch norm, a Mac may train on its GPU.
    if method == "arbitrary paper":
        assert torch.ops.aten.native_batch_norm_backward.default in gpu.operations
    else:
        assert "_upsample_bilinear2d_aa_backward" in lacking_on_mps(gpu)


def test_the_measures_stay_on_the_gpu_and_need_nothing_that_mps_lacks(parts, tmp_path):
    (tmp_path / "results").mkdir()
    photo().save(tmp_path / "results" / "cow.png")
    networks = {"clip": "clip", "dino": "dino", "subject_judge": "dino", "judge": "vit", "vgg": "vgg.pth"}
    options = [part for name, folder in networks.items() for part in (f"--{name}", parts / folder)]
    options += ["--paintings", parts / "painting.png", "--photos", parts / "content", "--results", tmp_path / "results"]
    with stand_in_gpu("mps") as gpu:
        assert cli("evaluate", *options, "--output_dir", tmp_path, "--measures", *MEASURES, "--device", "mps") == 0
    assert lacking_on_mps(gpu) == set()

import json
import shutil
import sys

import pytest
import torch
from conftest import cli, photo, python, shared
from PIL import Image

from pipeline_styldiff.bundled import PAINTING
from pipeline_styldiff.evaluation.measures import lpips
from pipeline_styldiff.evaluation.report import square
from pipeline_styldiff.imaging.pictures import to_tensor
from pipeline_styldiff.training.losses.features import IMAGENET, Vgg, standardised

MEASURES = [
    "structure",
    "subject",
    "likeness",
    "brushwork",
    "ghost",
    "ssim",
    "clip_score",
    "style_loss",
    "content_loss",
]


def options(parts, output):
    networks = [
        "--clip",
        parts / "clip",
        "--dino",
        parts / "dino",
        "--subject_judge",
        parts / "dino",
        "--judge",
        parts / "vit",
        "--vgg",
        parts / "vgg.pth",
    ]
    return ["--photos", parts / "content", "--output_dir", output, *networks]


def report(folder):
    return json.loads((folder / "results.json").read_text())


def test_the_photo_and_the_painting_are_the_two_ends_of_each_measure(parts, tmp_path):
    for name in ("kept", "pasted"):
        (tmp_path / "paintings").mkdir(exist_ok=True)
        square(PAINTING).save(tmp_path / "paintings" / f"{name}.png")
        (tmp_path / "results" / name).mkdir(parents=True)
        square(parts / "content" / "cow.png" if name == "kept" else PAINTING).save(
            tmp_path / "results" / name / "cow.png"
        )
    sources = ["--paintings", tmp_path / "paintings", "--results", tmp_path / "results"]
    assert cli("evaluate", *sources, *options(parts, tmp_path / "report"), "--measures", *MEASURES) == 0
    kept, pasted = report(tmp_path / "report")["paintings"].values()
    assert [
        kept[name] for name in ("structure", "subject", "ssim", "brushwork", "ghost", "content_loss")
    ] == pytest.approx([1, 1, 1, 0, 0, 0], abs=1e-3)
    assert [pasted[name] for name in ("likeness", "clip_score", "brushwork", "style_loss")] == pytest.approx(
        [1, 1, 1, 0], abs=1e-3
    )
    assert pasted["ghost"] > 0.9 and pasted["structure"] < 0.2 and pasted["content_loss"] > 0 and kept["style_loss"] > 0
    assert pasted["subject"] < 0.9
    assert "vgg.pth" in (tmp_path / "report" / "table.md").read_text()
    assert Image.open(tmp_path / "report" / "sheet.jpg").height > 512


def test_a_style_is_painted_and_timed(parts, tiny_style, tmp_path, refused):
    command = [
        "evaluate",
        "--paintings",
        parts / "painting.png",
        "--model",
        tiny_style,
        *options(parts, tmp_path),
        "--measures",
        "ssim",
    ]
    assert cli(*command) == 0
    assert report(tmp_path)["mean"]["seconds"] > 0 and report(tmp_path)["paintings"]["painting"]["pictures"] == 2
    assert "--overwrite" in refused(*command)
    assert "one style" in refused(*command, "--overwrite", "--paintings", parts / "content")


def test_a_missing_network_is_reported_and_never_swapped(parts, tmp_path, refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "torchmetrics.image.lpip", None)
    command = [
        "evaluate",
        "--paintings",
        parts / "painting.png",
        "--results",
        parts / "content",
        *options(parts, tmp_path),
    ]
    assert "Cannot load VGG-19" in refused(*command, "--vgg", tmp_path / "none.pth", "--measures", "style_loss")
    assert "not a CLIP model" in refused(*command, "--clip", parts / "dino")
    assert "not a DINOv2 model" in refused(*command, "--subject_judge", parts / "clip", "--measures", "subject")
    assert cli(*command, "--vgg", tmp_path / "none.pth") == 0
    assert set(report(tmp_path)["not_measured"]) == {"style_loss", "content_loss", "lpips"}
    assert (
        "lpips was not measured" in (tmp_path / "table.md").read_text() and "style_loss" not in report(tmp_path)["mean"]
    )


def test_the_projects_measures_agree_with_the_yardstick(starry, tmp_path):
    yardstick = shared("score.py")
    for name in ("photos", "results"):
        (tmp_path / name).mkdir()
    photo((512, 512)).save(tmp_path / "photos" / "a.png")
    starry(photo((512, 512))).images[0].save(tmp_path / "results" / "a.png")
    painting = shutil.copy(PAINTING, tmp_path)
    wanted = json.loads(python(yardstick, painting, tmp_path / "photos", tmp_path / "results").stdout)
    sources = ["--paintings", painting, "--photos", tmp_path / "photos", "--results", tmp_path / "results"]
    assert cli("evaluate", *sources, "--output_dir", tmp_path, "--measures", *MEASURES[:5]) == 0
    assert report(tmp_path)["paintings"]["starry_night"] == pytest.approx(wanted, abs=0.002)


def test_lpips_on_a_random_alexnet(monkeypatch):
    torchvision = pytest.importorskip("torchvision", reason="needs the extra `lpips`")
    weights = torchvision.models.alexnet().state_dict()
    monkeypatch.setattr(torchvision.models.WeightsEnum, "get_state_dict", lambda *_, **__: weights)
    measure, a, b = lpips(), photo(), photo(name="cow")
    assert measure.of(a, [(a, a)]) == 0 < measure.of(a, [(a, b)])


def test_vgg_is_torchvisions(tmp_path):
    model = pytest.importorskip("torchvision", reason="needs the extra `lpips`").models.vgg19()
    torch.save(model.features.state_dict(prefix="features."), tmp_path / "vgg.pth")
    x = to_tensor(photo())
    for layer, end in zip(Vgg(tmp_path / "vgg.pth")(x), (2, 7, 12, 21, 30), strict=True):
        torch.testing.assert_close(layer, model.features[:end](standardised(x, IMAGENET)).flatten(2).mT)

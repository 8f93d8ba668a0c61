"""The package as it installs, away from the checkout."""

import re
import shutil
import subprocess
import sys
from importlib import metadata

import pytest
from conftest import ROOT, levels, load, photo, python, train_options
from packaging.requirements import Requirement
from PIL import Image

from pipeline_styldiff import __version__

USE = """
import sys, pipeline_styldiff
from pipeline_styldiff.cli import main
assert pipeline_styldiff.__file__.startswith(sys.argv[1])
assert main(["train", *sys.argv[2:]]) == 0
for style in ("starry", "trained"):
    assert main(["apply", style, "photo.png", "--output", f"{style}.png"]) == 0
"""


def test_a_wheel_built_from_a_git_url_trains_and_paints(parts, starry, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "outputs", "build", "*.egg-info"))
    for command in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All"]):
        subprocess.run(["git", *command], cwd=source, check=True, capture_output=True)
    python("-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "--wheel-dir", tmp_path, f"git+{source.as_uri()}")
    python("-m", "pip", "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl"))
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "pipeline_styldiff"}
    assert (site / "pipeline_styldiff/py.typed").exists() and list(site.glob("*.dist-info/**/LICENSE"))

    photo().save(tmp_path / "photo.png")
    there = {"cwd": tmp_path, "env": {"PYTHONPATH": str(site)}}
    assert python(site / "bin/styldiff", "--version", **there).stdout.strip() == __version__
    assert "Warning" not in python("-c", USE, site, *train_options(parts, "trained", content=None), **there).stderr
    for name, pipe in (("starry", starry), ("trained", load(tmp_path / "trained"))):
        assert levels(Image.open(tmp_path / f"{name}.png"), pipe(photo()).images[0]) == 0


@pytest.mark.parametrize(
    ("missing", "extra", "command"),
    [
        ("gradio", "studio", "studio"),
        ("av", "video", "apply starry in.mp4 --output out.mp4"),
        ("cv2", "video", "apply starry in.mp4 --output out.mp4"),
        ("onnxscript", "export", "export starry --output a.onnx"),
    ],
)
def test_a_missing_extra_is_named_with_its_command(missing, extra, command, refused, monkeypatch):
    monkeypatch.setitem(sys.modules, missing, None)
    for name in [
        name for name in sys.modules if re.search(r"styldiff\.(studio\.app|video\.|export|cli\.apply_video)", name)
    ]:
        monkeypatch.delitem(sys.modules, name)
    assert f'pip install ".[{extra}]"' in refused(*command.split())


def test_the_pins_satisfy_setup():
    pins = dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", (ROOT / "constraints.txt").read_text().lower().replace("_", "-")))
    for requirement in map(Requirement, metadata.requires("pipeline_styldiff")):
        if not requirement.marker or requirement.marker.evaluate({"extra": "dev"}):
            assert pins[requirement.name.lower().replace("_", "-")] in requirement.specifier

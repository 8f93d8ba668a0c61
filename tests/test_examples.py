import json
import runpy
import sys

from clips import frames_of, write_clip
from conftest import ROOT, levels, load, photo, train_options
from PIL import Image

from pipeline_styldiff.cli import build_parser


def run(monkeypatch, script, *arguments):
    monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")


def test_paint(starry, tmp_path, monkeypatch):
    photo().save(tmp_path / "photo.png")
    run(monkeypatch, "paint.py", tmp_path / "photo.png", tmp_path / "result.png")
    assert levels(Image.open(tmp_path / "result.png"), starry(photo()).images[0]) == 0


def test_controls_figure(tmp_path, monkeypatch):
    run(monkeypatch, "controls_figure.py", "starry", tmp_path / "figure.jpg")
    assert Image.open(tmp_path / "figure.jpg").size == (1548, 1160)


def test_paper_figures(parts, tmp_path, monkeypatch):
    options = train_options(
        parts, None, "paper", style=None, num_train_epochs=1, num_inference_steps=1, num_inversion_steps=2
    )
    run(monkeypatch, "paper_figures.py", parts / "painting.png", parts / "content" / "cow.png", tmp_path, 32, *options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["losses.jpg", "t_remov.jpg", "t_trans.jpg"]


def test_gallery(tiny_style, tmp_path, monkeypatch):
    run(monkeypatch, "gallery.py", tmp_path / "figure.jpg", tiny_style)
    assert Image.open(tmp_path / "figure.jpg").size == (1548, 384)


def test_instant_figure(parts, tmp_path, monkeypatch):
    run(monkeypatch, "instant_figure.py", tmp_path / "figure.jpg", parts / "painting.png")
    assert Image.open(tmp_path / "figure.jpg").size == (1548, 384)


def test_paint_video(tmp_path, monkeypatch):
    run(monkeypatch, "paint_video.py", write_clip(tmp_path / "in.mp4", [photo()] * 2), tmp_path / "out.mp4")
    assert len(frames_of(tmp_path / "out.mp4")) == 2


def test_the_spaces_command_parses():
    command = json.loads((ROOT / "examples/space/Dockerfile").read_text().rpartition("CMD")[2])
    assert build_parser().parse_args(command[1:]).port == 7860


def test_people_figure(tmp_path, monkeypatch):
    run(monkeypatch, "people_figure.py", tmp_path / "figure.jpg", "starry")
    assert Image.open(tmp_path / "figure.jpg").size[0] > 1000


def test_prints_figure(tmp_path, monkeypatch):
    run(monkeypatch, "prints_figure.py", tmp_path / "figure.jpg", 128)
    assert Image.open(tmp_path / "figure.jpg").size == (1544, 1160)


def test_video_figure(tiny_style, tmp_path, monkeypatch):
    pipe = load(tiny_style)
    monkeypatch.setattr(type(pipe), "from_pretrained", lambda _: pipe)
    run(monkeypatch, "video_figure.py", tmp_path / "figure.webp")
    assert Image.open(tmp_path / "figure.webp").n_frames == 20

import re
import runpy
import sys

import pytest
from conftest import ROOT, levels, photo, train_options
from PIL import Image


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


@pytest.mark.parametrize("page", ["README.md", "docs/painting.md"])
def test_the_first_snippet_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photo().save("photo.jpg")
    exec(re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1], {})
    assert Image.open("painted.png").size == (96, 64)


def test_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)

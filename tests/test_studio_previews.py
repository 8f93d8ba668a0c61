"""What the studio shows before a result's full size."""

import math
from pathlib import Path
from urllib.parse import unquote
from urllib.request import urlopen

import numpy as np
import pytest
import torch
from conftest import levels, photo
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pipeline_styldiff.bundled import BUNDLED
from pipeline_styldiff.imaging import controls
from pipeline_styldiff.painters.thin import ThinPainter
from pipeline_styldiff.studio import previews, remembering
from pipeline_styldiff.studio.controls import Wish
from pipeline_styldiff.studio.previews import Preview, middle_of, share_of
from pipeline_styldiff.studio.turns import Turn
from pipeline_styldiff.studio.views import Views
from pipeline_styldiff.studio.workshop import Look, Source, Workshop

STARRY = Look(Source.of_style(BUNDLED["starry"]))
LEFT_HALF = [{"width": 0.5, "erases": False, "points": [(0.25, -1), (0.25, 2)]}]


@pytest.fixture
def views(tmp_path, monkeypatch):
    """All sizes are a quarter of the real ones."""
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    for module in (controls, previews):
        monkeypatch.setattr(module, "WORKING_SIDE", module.WORKING_SIDE // 4)
    for name, factor in (("WASH", 4), ("SLOW_PIXELS", 16), ("MIDDLE_PIXELS", 16)):
        monkeypatch.setattr(previews, name, getattr(previews, name) // factor)
    return Views(Workshop(torch.device("cpu")))


@pytest.fixture
def wish(tmp_path):
    def make(size=(640, 360), mode="RGB", marks=(), width=None, **dials):
        picture = photo(size, "horses").convert(mode)
        if mode == "RGBA":
            picture.paste((0, 0, 0, 0), (0, 0, size[0] // 2, size[1]))
        if not (file := tmp_path / f"{mode}-{size[0]}.png").exists():
            picture.save(file)
        dials = {"preserve_faces": 0, "preserve_detail": 0, "surface": 0} | dials
        return Wish(str(file), STARRY, "starry", dials, {"width": width, "height": width}, ".png", list(marks), False)

    return make


def states(views, wish):
    return [view["state"] for view in views.of(wish, "page", Turn())]


def test_the_middle_comes_first_only_while_a_fine_brush_needs_new_strokes(views, wish, monkeypatch):
    assert states(views, wish()) == states(views, wish(brush_size=2)) == ["preview", "done"]
    assert states(views, wish(brush_size=0.5, strength=0)) == ["preview", "done"]
    assert states(views, wish(brush_size=0.5)) == ["middle", "preview", "done"]
    assert states(views, wish(brush_size=0.5, strength=0.5)) == ["preview", "done"]
    assert states(views, wish(brush_size=0.5, width=400)) == ["middle", "preview", "done"]
    assert states(views, wish((160, 120), brush_size=0.5)) == ["middle", "done"]
    assert states(views, wish((160, 120), brush_size=0.5, strength=0.5)) == ["done"]
    assert states(views, wish((1000, 100))) == ["done"]
    monkeypatch.setattr(remembering, "KEPT_BYTES", 1000)
    assert states(views, wish(brush_size=0.5)) == states(views, wish(brush_size=0.5)) == ["middle", "done"]


@pytest.mark.parametrize(("brush", "mode"), [(1, "RGB"), (0.875, "RGBA"), (0.75, "RGB"), (0.6, "RGB")])
def test_the_download_has_the_previews_strokes_and_is_the_pipelines_own(views, wish, monkeypatch, brush, mode):
    wish = wish(mode=mode, brush_size=brush)
    wanted = views.workshop.ready(STARRY)[0](wish.photo, **wish.dials)[0][0]
    shown = views.of(wish, "page", Turn())
    preview = next(view for view in shown if view["state"] == "preview")
    assert Image.open(urlopen(preview["after"])).size == controls.working_size(wanted.size, brush)
    monkeypatch.setattr(ThinPainter, "reverse_step", None)
    (done,) = shown
    assert levels(Image.open(Path(unquote(done["download"].partition("=")[2]))), wanted) == 0


def centre(picture, share):
    part = share_of(picture.size, share)
    return middle_of(picture, picture.size, part, part)


def likeness(*pictures):
    """The correlation of their fine marks."""
    return np.corrcoef([np.diff(np.asarray(picture.convert("L"), float)).ravel() for picture in pictures])[0, 1]


def test_the_middle_has_the_fine_strokes_and_the_colours_of_the_whole(views, wish):
    preview = Preview(views.workshop, wish(brush_size=0.5), Turn())
    usual = Preview(views.workshop, wish(), Turn()).whole()
    share = math.sqrt(previews.MIDDLE_PIXELS / math.prod(preview.painted))
    middle, whole, broad = (centre(x.resize(usual.size), share) for x in (preview.middle(), preview.whole(), usual))
    assert likeness(middle, whole) > max(likeness(broad, whole), likeness(broad, middle))
    assert levels(middle.resize((4, 2)), broad.resize((4, 2))) < 3


def test_the_middle_follows_the_mask_and_transparency(views, wish):
    masked = Preview(views.workshop, wish(brush_size=0.5, marks=LEFT_HALF), Turn())
    shown, plain = (centre(x, 0.25) for x in (masked.middle(), masked.before()))
    left, right = ((x, 0, x + shown.width // 3, shown.height) for x in (0, shown.width * 2 // 3))
    assert levels(shown.crop(right), plain.crop(right)) < 4 < 15 < levels(shown.crop(left), plain.crop(left))
    alpha = np.asarray(Preview(views.workshop, wish(mode="RGBA", brush_size=0.5), Turn()).middle().getchannel("A"))
    half = alpha.shape[1] // 2
    assert alpha[:, : half - 8].max() <= 2 and alpha[:, half + 8 :].min() >= 253


SIZES = st.tuples(st.integers(1, 300), st.integers(1, 300))


@given(SIZES, SIZES, st.floats(0.01, 0.6))
def test_any_picture_has_a_middle(size, whole, share):
    part = share_of(whole, share)
    assert middle_of(Image.new("L", size, 9), whole, part, (3, 2)).getcolors() == [(6, 9)]

import numpy as np
import onnxruntime
import pytest
import torch
from conftest import FIXTURES, ROOT, cli, levels, load, photo, python
from PIL import Image

WITHOUT_TORCH = """
import runpy, sys
sys.modules["torch"] = sys.modules["pipeline_styldiff"] = None
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "starry.onnx"
    assert cli("export", "starry", "--output", path) == 0
    return path


def painted(path, picture):
    x = np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 255
    return onnxruntime.InferenceSession(path).run(None, {"photo": x})[0][0].transpose(1, 2, 0) * 255


def test_the_graph_paints_the_pipelines_picture(exported):
    picture = photo((256, 128))
    assert levels(painted(exported, picture), load("starry", torch_dtype=torch.float32)(picture).images[0]) < 0.5
    assert [path.name for path in exported.parent.iterdir()] == ["starry.onnx"]
    assert b"site-packages" not in exported.read_bytes() and str(ROOT).encode() not in exported.read_bytes()


@pytest.mark.parametrize("size", [(1, 1), (16, 16), (5, 131), (250, 99)])
def test_height_and_width_are_free(exported, starry, size):
    result = painted(exported, photo(size))
    assert result.shape == (size[1], size[0], 3) and 0 <= result.min() <= result.max() <= 255
    if min(size) > 50:
        assert result.mean((0, 1)) == pytest.approx(np.mean(starry(photo(size)).images[0], (0, 1)), abs=6)


def test_the_example_needs_no_torch(exported, tmp_path):
    photo((128, 128)).save(tmp_path / "photo.png")
    python("-c", WITHOUT_TORCH, ROOT / "examples/paint_onnx.py", exported, tmp_path / "photo.png", tmp_path / "out.png")
    assert levels(Image.open(tmp_path / "out.png"), painted(exported, photo((128, 128)))) < 0.5


def test_what_cannot_be_exported_says_what_to_do(exported, tmp_path, refused):
    assert "exists" in refused("export", "starry", "--output", exported)
    assert "ends in .onnx" in refused("export", "starry", "--output", tmp_path / "style.pt")
    for kind, advice in (("full", "distill"), ("inverted", "distill"), ("arbitrary", "Train a style")):
        assert advice in refused("export", FIXTURES / "format-1" / kind, "--output", tmp_path / "style.onnx")
    assert not list(tmp_path.iterdir())

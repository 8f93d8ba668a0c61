import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from conftest import photo, seeded
from diffusers import DDIMScheduler
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import structural_similarity

from pipeline_styldiff.diffusion import ddim
from pipeline_styldiff.diffusion.noise import Noise, stroke_noise
from pipeline_styldiff.imaging.filters import luma
from pipeline_styldiff.imaging.pictures import to_tensor
from pipeline_styldiff.painters.diffusing import Setup, Steps
from pipeline_styldiff.painters.paper import PaperPainter
from pipeline_styldiff.painters.thin import ThinPainter
from pipeline_styldiff.training.losses import distances as losses
from pipeline_styldiff.training.losses.features import Projector, patches, standardised
from pipeline_styldiff.training.optimizer import OrthogonalAdam
from pipeline_styldiff.training.wrapping import WrapPad

T = torch.tensor
ALPHA_BARS = ddim.alpha_bars_of(DDIMScheduler())


def test_schedule_is_the_linear_one():
    assert ALPHA_BARS[300] == pytest.approx(math.prod(1 - 1e-4 - i * 0.0199 / 999 for i in range(301)), rel=1e-5)
    assert ALPHA_BARS[ddim.CLEAN] == 1


def test_equations_2_7_8_and_9_by_hand():
    assert ddim.add_noise(T(0.5), T(-1.0), 0.64) == pytest.approx(0.8 * 0.5 - 0.6)
    assert ddim.predict_clean(T(1.0), T(0.5), 0.64) == pytest.approx(0.875)
    assert ddim.implied_noise(T(1.0), T(0.875), 0.64) == pytest.approx(0.5)
    levels = [0.9216, 0.64, 0.36]  # roots 0.96, 0.8 and 0.6; of the rest 0.28, 0.6 and 0.8
    assert ddim.ddim_step(lambda x, t: T(0.5), T(1.0), 1, 0, levels) == pytest.approx((0.96 * 0.875 + 0.14, 0.875))
    assert ddim.ddim_step(lambda x, t: T(0.5), T(1.0), 1, 2, levels)[0] == pytest.approx(0.6 * 0.875 + 0.4)


def test_sampling_agrees_with_diffusers_on_the_grid_that_it_supports():
    scheduler = DDIMScheduler(clip_sample=False)
    scheduler.set_timesteps(10)
    x = start = torch.randn(1, 3, 4, 4, generator=seeded(0))
    for t in scheduler.timesteps:
        x = scheduler.step(x.sin(), t, x).prev_sample
    ours = ddim.walk(lambda x, t: x.sin(), start, [*scheduler.timesteps.tolist(), ddim.CLEAN], ALPHA_BARS)
    torch.testing.assert_close(ours, x, rtol=1e-4, atol=1e-4)


@given(st.integers(2, 1000), st.integers(2, 50))
def test_inversion_is_undone_when_the_noise_is_constant(return_step, points):
    grid = ddim.timestep_grid(return_step, min(points, return_step))
    assert grid == sorted(set(grid)) and (grid[0], grid[-1]) == (0, return_step - 1)
    x = T(0.3, dtype=torch.float64)
    assert ddim.walk(lambda x, t: 0.7, x, grid + grid[-2::-1], ALPHA_BARS) == pytest.approx(0.3)


def test_grids():
    config = {"t_trans": 301, "num_inversion_steps": 4, "num_removal_steps": 8}
    setup, seen = Setup(None, DDIMScheduler(), torch.device("cpu"), torch.float32), []
    paper = PaperPainter(SimpleNamespace(**config, method="full", num_inference_steps=6), {}, setup)
    thin = ThinPainter(SimpleNamespace(**config, method="adapter", num_inference_steps=2), {}, setup)
    assert (paper.timesteps(), thin.timesteps()) == ([300, 240, 180, 120, 60, 0, ddim.CLEAN], [300, 150, ddim.CLEAN])
    for painter in (paper, thin):
        painter.inverted(torch.zeros(1, 3, 4, 4), Steps.of(painter.config), lambda x, t: (seen.append(t), x)[1])
    assert seen == [0, 100, 200, 0, 75, 150, 225]


def test_luma_is_pillows():
    assert (luma(to_tensor(photo())) - to_tensor(photo().convert("L"))).abs().max() < 0.51 / 127.5


def test_stroke_noise_has_no_luma():
    noise = Noise([seeded(0)]).draw(stroke_noise, torch.zeros(1, 3, 70, 90))
    assert luma(noise).abs().max() < 1e-3 and noise.std() > 0.1


def test_the_papers_losses_by_hand():
    result, painting = T([[3.0, 4.0]]), T([[4.0, 0.0]])
    assert losses.l1_loss(result, painting) == pytest.approx(2.5)
    assert losses.direction_loss(result, painting) == pytest.approx(1 - 12 / 20)
    assert losses.reconstruction_loss(T([0.5, -1.0]), T([0.0, 1.0])) == pytest.approx(1.25)
    features = T([[1.0, 2.0], [3.0, 0.0]])  # its Gram matrix is [[5, 1], [1, 2]]
    assert losses.gram_loss([features], [torch.eye(2)]) == pytest.approx((16 + 1 + 1 + 1) / 4)


def test_texture_losses_by_hand():
    assert losses.nearest_neighbour_loss(T([[3.0, 4.0], [-2.0, 0.0]]), torch.eye(2)) == pytest.approx((0.2 + 1) / 2)
    assert losses.moment_loss([T([[0.0], [2.0]])], [T([[2.0], [6.0]])]) == pytest.approx(9 + 2, rel=1e-4)
    cloud = T([[0.0], [1.0], [2.0]])
    assert losses.sliced_wasserstein(cloud.flip(0) + 3, cloud) == pytest.approx(3)
    assert losses.overshoot(T([-1.5, 0.2, 1.0, 2.0])) == pytest.approx(1.5 / 4)


def test_ssim_is_scikit_images():
    a, b = photo().convert("L"), photo(name="cow").convert("L")
    wanted = structural_similarity(np.asarray(a), np.asarray(b), use_sample_covariance=False)
    with torch.autocast("cpu", torch.bfloat16):
        assert losses.ssim(to_tensor(a), to_tensor(b)) == pytest.approx(wanted, abs=1e-3)


def test_patches_are_patches_of_their_own_picture():
    x = torch.rand(2, 3, 7, 9, generator=seeded(0))
    every = x.unfold(2, 5, 1).unfold(3, 5, 1).permute(0, 2, 3, 4, 5, 1).reshape(2, -1, 75)
    assert (patches(x, 20)[:, :, None] == every[:, None]).all(-1).any(-1).all()


@pytest.mark.parametrize("name", ["clip", "dino"])
def test_projector_gives_the_librarys_embedding(parts, name):
    projector, x = Projector(str(parts / name)), to_tensor(photo((32, 32)))
    pixels = standardised(x, projector.preprocessing)
    if name == "clip":
        wanted = transformers.CLIPModel.from_pretrained(parts / name).get_image_features(pixels).pooler_output
    else:
        wanted = transformers.Dinov2Model.from_pretrained(parts / name)(pixels).pooler_output
    torch.testing.assert_close(projector.embed(x), wanted / wanted.norm(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("shape", [(6, 40), (40, 6), (8, 8)])
def test_orthogonal_updates_are_torchs_muon(shape):
    ours, theirs = (torch.nn.Parameter(torch.zeros(shape)) for _ in range(2))
    adam = OrthogonalAdam([{"params": [ours], "orthogonal": True}], lr=0.1, betas=(0.8, 0.99))
    muon = torch.optim.Muon([theirs], 0.1, 0, 0.8, ns_steps=4, adjust_lr_fn="match_rms_adamw")
    for seed in range(3):
        ours.grad, theirs.grad = (torch.randn(shape, generator=seeded(seed)) for _ in range(2))
        adam.step(), muon.step()
    assert (ours - theirs).norm() < 0.05 * theirs.norm()  # torch's iteration runs in bfloat16


@given(st.integers(1, 6), st.integers(1, 6))
def test_wrapping_is_torchs_circular_padding(height, width):
    x = torch.randn(2, 3, height, width, generator=seeded(0), requires_grad=True)
    ours, theirs = WrapPad.apply(x), torch.nn.functional.pad(x, [1] * 4, "circular")
    torch.testing.assert_close(ours, theirs)
    weights = torch.randn(ours.shape, generator=seeded(1))
    torch.testing.assert_close(*(torch.autograd.grad(y, x, weights) for y in (ours, theirs)))

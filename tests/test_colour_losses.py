"""What keeps a painting's small things, such as flowers, from lending their colours to whole skies."""

import pytest
import torch

from pipeline_styldiff.imaging.filters import luma
from pipeline_styldiff.training.losses.distances import straying
from pipeline_styldiff.training.losses.features import Projector, TextureFeatures
from pipeline_styldiff.training.presets import PRESETS

GREEN, PINK = torch.tensor([[-0.5, 0.2, -0.4]]), torch.tensor([[0.9, 0.0, 0.5]])


def test_a_rare_colour_counts_as_foreign_and_a_common_one_does_not():
    neighbours = PRESETS["quick"].colour_neighbours
    rare, common = (torch.cat([GREEN.expand(1024 - count, 3), PINK.expand(count, 3)]) for count in (4, 100))
    assert straying(PINK, rare) == 0 and straying(PINK, rare, neighbours) > 0.5
    assert straying(torch.cat([GREEN, PINK]), common, neighbours) == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_wide_view_sees_all_colour_but_asks_for_its_share_of_it(seed, parts):
    projector, generator = Projector(str(parts / "dino")), torch.Generator().manual_seed(seed)
    x = torch.rand(1, 3, 48, 48, generator=generator).requires_grad_()
    embeddings = [TextureFeatures(projector, 48, share)(x, embed=True)[1] for share in (1, 0.25)]
    assert torch.equal(*embeddings)
    whole, damped = (torch.autograd.grad(embedding[0, 0], x)[0] for embedding in embeddings)
    light = torch.randn(1, 1, 48, 48, generator=generator)
    colour = (y := torch.randn(x.shape, generator=generator)) - luma(y)
    assert float((damped * light).sum()) == pytest.approx(float((whole * light).sum()), rel=1e-2)
    assert float((damped * colour).sum()) == pytest.approx(0.25 * float((whole * colour).sum()), rel=1e-2)

"""Each fast path, held to the plain one."""

import pytest
import torch
from conftest import levels, load, photo, train
from functorch.compile import nop
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.testing import CompileCounter
from torch.nn import functional as F

from pipeline_styldiff.imaging.enlarging import doubled, halved
from pipeline_styldiff.models.compiled import compiled
from pipeline_styldiff.models.low_rank import DoublingConv, LowRankConv
from pipeline_styldiff.models.network import Network
from pipeline_styldiff.training.wrapping import wrap_around

sides = st.integers(1, 9)


@given(sides, sides, st.booleans())
def test_a_doubling_convolution_is_doubling_and_a_convolution(height, width, wrapped):
    torch.manual_seed(0)
    like, x = nn.Conv2d(4, 4, 3, padding=1), torch.randn(2, 4, height, width)
    plain, fast = (kind(like, like.weight.detach(), 2) for kind in (LowRankConv, DoublingConv))
    fast.load_state_dict({name: nn.init.normal_(weight) for name, weight in plain.state_dict().items()})
    if wrapped:
        wrap_around(nn.ModuleList([plain, fast]))
    wanted = plain(F.interpolate(x, scale_factor=2))
    torch.testing.assert_close((fast if wrapped else fast.merged())(x), wanted, atol=1e-4, rtol=1e-4)


@given(sides, sides)
def test_doubling_and_halving_are_torchs(height, width):
    x = torch.randn(1, 3, height, width, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(doubled(x), F.interpolate(x, scale_factor=2, mode="bicubic"))
    torch.testing.assert_close(halved(doubled(x)), F.avg_pool2d(doubled(x), 2))


@pytest.fixture
def compiler(monkeypatch):
    """Real tracing and guards. It counts the graphs, and spares the minutes of building their kernels."""
    counter, compile_ = CompileCounter(), torch.compile
    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", lambda code, mode: compile_(code, backend=counter, fullgraph=True))
    monkeypatch.setattr("pipeline_styldiff.models.compiled.can_compile", lambda device: True)
    return counter


@pytest.mark.parametrize("style", ["tiny_style", "paper_style"])
def test_one_compilation_serves_every_size_and_timestep(style, compiler, request, caplog):
    plain, fast = (load(request.getfixturevalue(style), torch_dtype=torch.float32) for _ in range(2))
    fast.enable_compile()
    for size in [(320, 320), (20, 7), (363, 301)]:
        assert levels(fast(photo(size)).images[0], plain(photo(size)).images[0]) < 0.05
    assert compiler.frame_count == 1 and "Not compiling" not in caplog.text


def test_compiled_training_learns_the_same(compiler, paper_style, parts, tmp_path, monkeypatch, caplog):
    def at_once(work, total, device, switch):
        switch(True)
        return work

    monkeypatch.setattr("pipeline_styldiff.training.runner.compiling_if_it_pays", at_once)
    style = load(train(parts, tmp_path, "paper", compile=True))
    assert "Not compiling" not in caplog.text
    assert compiler.frame_count and levels(style(photo()).images[0], load(paper_style)(photo()).images[0]) < 0.5


@pytest.mark.skipif(
    not hasattr(torch._functorch.config, "force_non_lazy_backward_lowering"), reason="needs a later torch than 2.9"
)
def test_a_backward_pass_that_does_not_compile_runs_plainly(monkeypatch, caplog):
    class Sine(Network):
        def __init__(self):
            super().__init__()
            self.unused = nn.Linear(1, 1)

        def evaluate(self, x, t):
            return x.sin()

    def fail(*_):
        raise RuntimeError("no kernel for the gradient")

    backend, compile_ = aot_autograd(fw_compiler=nop, bw_compiler=fail), torch.compile
    monkeypatch.setattr(torch, "compile", lambda code, mode: compile_(code, backend=backend))
    monkeypatch.setattr("pipeline_styldiff.models.compiled.can_compile", lambda device: True)
    network, x = compiled(Sine(), training=True), torch.zeros(1, 3, 2, 2, requires_grad=True)
    network.call(network, x, None).sum().backward()
    assert x.grad.eq(1).all() and "Not compiling" in caplog.text and "does not exist" not in caplog.text


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_graphs_paint_the_plain_picture():
    plain, fast = (load("starry").to("cuda") for _ in range(2))
    fast.enable_compile()
    for size in [(256, 256), (320, 192)] * 3:
        assert levels(fast(photo(size)).images[0], plain(photo(size)).images[0]) < 2

"""The paper's painter: the whole base model, with all of its weights tuned."""

from typing import Any

from torch import Tensor

from ..checks import check_range, explained
from ..diffusion.ddim import CLEAN, Denoiser, timestep_grid, walk
from ..diffusion.noise import white_noise
from ..models.network import Network
from ..models.weights import check_shapes
from ..models.whole_network import WholeNetwork
from .diffusing import DiffusingPainter, Steps


class PaperPainter(DiffusingPainter):
    """Its step counts are the points of a grid that starts at timestep 0."""

    method, slow = "full", True
    noise_pattern = staticmethod(white_noise)

    @staticmethod
    def check_steps(steps: Steps, num_train_timesteps: int) -> None:
        check_range("t_trans", steps.t_trans, 2, num_train_timesteps, whole=True)
        check_range("num_inversion_steps", steps.num_inversion_steps, 0, steps.t_trans, whole=True)
        check_range("num_inference_steps", steps.num_inference_steps, 1, steps.t_trans, whole=True)
        if steps.num_inversion_steps == 1:
            raise ValueError("num_inversion_steps counts timesteps, so it must be 0 (the closed form) or at least 2.")

    def build_network(self) -> Network:
        base = self.setup.base.unet
        with explained("The style's weights do not fit its settings", "Copy or download it again."):
            check_shapes(dict(base.named_parameters()), self.weights)
        return WholeNetwork(base, self.setup.device, self.setup.dtype, self.config.class_label, self.weights)

    def draws_noise(self, options: Any) -> bool:
        return not Steps.of(self.config, options).num_inversion_steps

    def without_strokes(self, grey: Tensor, t_remov: int, base: Denoiser) -> Tensor:
        rising = timestep_grid(t_remov, min(self.config.num_removal_steps, t_remov))
        return walk(base, grey, [*rising, *reversed(rising[:-1]), CLEAN], self.alpha_bars)

    def inverted(self, content: Tensor, steps: Steps, base: Denoiser) -> Tensor:
        return walk(base, content, timestep_grid(steps.t_trans, steps.num_inversion_steps), self.alpha_bars)

    def timesteps(self, options: Any = None) -> list[int]:
        steps = Steps.of(self.config, options)
        return [*reversed(timestep_grid(steps.t_trans, steps.num_inference_steps)), CLEAN]

    def inherited_settings(self) -> dict[str, Any]:
        return {"levelling": self.config.levelling}

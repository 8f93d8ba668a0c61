"""A paper style's 45 network calls, as the pipeline runs them and as plain float32 diffusers would.

The network is ADM's 256 px model at full size. Its weights are random, which costs the same.
"""

import torch
from diffusers import DDIMScheduler, UNet2DModel
from PIL import Image
from timing import seconds_of

from pipeline_styldiff import Style, StyleDiffusionPipeline
from pipeline_styldiff.calling.preparing import first_painter
from pipeline_styldiff.diffusion.ddim import timestep_grid
from pipeline_styldiff.models.adm import ADM_SETTINGS
from pipeline_styldiff.models.weights import crc32

STEPS = {"t_trans": 301, "num_inversion_steps": 40, "num_inference_steps": 6}


@torch.no_grad()
def time_paper(side: int, device: torch.device) -> None:
    unet = UNet2DModel(
        out_channels=6,
        block_out_channels=(256, 256, 512, 512, 1024, 1024),
        down_block_types=["ResnetDownsampleBlock2D"] * 3 + ["AttnDownBlock2D"] * 3,
        up_block_types=["AttnUpBlock2D"] * 3 + ["ResnetUpsampleBlock2D"] * 3,
        attention_head_dim=64,
        **ADM_SETTINGS,
    ).eval()
    config = {"method": "full", "base": None, "base_checksums": [crc32(unet.state_dict())], **STEPS}
    no_change = {name: torch.zeros(()).expand(weight.shape) for name, weight in unet.named_parameters()}
    style = Style.assemble(config | {"t_remov": 0, "num_removal_steps": 2}, no_change)
    pipe = StyleDiffusionPipeline(style, DDIMScheduler(), unet).to(device)
    pipe.set_progress_bar_config(disable=True)
    photo, rising = Image.new("RGB", (side, side)), timestep_grid(STEPS["t_trans"], STEPS["num_inversion_steps"])
    timesteps, x = (
        [*rising[:-1], *first_painter(pipe, {}).timesteps()[:-1]],
        torch.randn(1, 3, side, side, device=device),
    )

    pipe(photo, num_inversion_steps=2, num_inference_steps=1)
    unet(x, 0)
    tuned = seconds_of(lambda: pipe(photo))
    plain = seconds_of(lambda: [unet(x, t).sample.cpu() for t in timesteps])
    print(f"\nPaper style, {side} px, {len(timesteps)} calls: {tuned:.1f} s, and {plain:.1f} s in plain float32.")

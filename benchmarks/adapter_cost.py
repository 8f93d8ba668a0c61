"""Times a training step's forward and backward pass with this project's adapter and with peft's. Needs peft."""

import torch
from peft import LoraConfig, inject_adapter_in_model
from speed import median_seconds
from torch import nn

from pipeline_styldiff import StyleDiffusionPipeline
from pipeline_styldiff.networks import LowRankConv, ThinNetwork
from pipeline_styldiff.stages import Stages


def step_seconds(network: ThinNetwork) -> float:
    def step() -> None:
        with torch.autocast("cpu", pipe.dtype, enabled=pipe.dtype != torch.float32):
            network(torch.zeros(2, 3, 192, 192), stages.steps.falling[0]).sum().backward()

    for weight in network.parameters():
        nn.init.normal_(weight, std=0.01)
    return median_seconds(step, 21)


pipe = StyleDiffusionPipeline.from_pretrained("starry")
stages = Stages(pipe.style.config, pipe.unet, pipe.scheduler, pipe.dtype)
ours, theirs = stages.thin_network(), stages.thin_network()
layers = {name: layer for name, layer in theirs.named_modules() if isinstance(layer, LowRankConv)}
for name, layer in layers.items():
    theirs.set_submodule(name, layer.merged())
ranks = {name: len(layer.down) for name, layer in layers.items()}
inject_adapter_in_model(LoraConfig(target_modules=list(layers), rank_pattern=ranks), theirs)
print(f"ours: {step_seconds(ours):.3f} s, peft: {step_seconds(theirs):.3f} s")

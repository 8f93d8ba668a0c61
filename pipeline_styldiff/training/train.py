"""From paintings to a saved style."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..bundled import PHOTOS
from .adapter import AdapterMethod
from .checkpoints import older_settings
from .launching import lanes_of, start_accelerator
from .method import Method
from .paper import PaperMethod
from .presets import PRESETS, AdapterSettings, PaperSettings, Run, customised, default_preset
from .publishing import check_output
from .runner import Runner


def train_style(
    style: Sequence[Path], run: Run, preset: str | None = None, content: Path | None = None, **changes: Any
) -> Any:
    """Trains and saves a style, and returns its pipeline. `changes` replace settings of the preset."""
    check_output(run)
    removals = [name for name in ("t_remov", "photorealistic", "content_extractor") if changes.get(name)]
    if len(removals) > 1:
        raise ValueError(f"--{removals[0]} and --{removals[1]} both say how to remove style. Pass one of them.")
    accelerator = start_accelerator(run)
    device = accelerator.device.type
    name = preset or default_preset(device)
    changes = older_settings(run, customised(PRESETS, name, changes)) | changes
    settings = customised(PRESETS, name, changes)
    method: Method
    if isinstance(settings, AdapterSettings):
        if "max_train_steps" not in changes:  # more reverse steps make each step dearer, so the preset takes fewer
            steps = 2 * (settings.max_train_steps or 0) // (1 + max(1, settings.num_inference_steps))
            settings = dataclasses.replace(settings, max_train_steps=max(1, steps))
        method = AdapterMethod(settings, style, content or PHOTOS, run)
    else:
        assert isinstance(settings, PaperSettings)
        method = PaperMethod(settings, style, content or PHOTOS, run, lanes_of(accelerator))
    accelerator.print(
        f"Preset {name}{'' if preset else ' (the default for this device)'} on {device}, mixed precision "
        f"{accelerator.mixed_precision}, with {len(method.photos)} {'' if content else 'bundled '}photos."
    )
    return Runner(method, run, accelerator).train()

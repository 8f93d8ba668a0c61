"""Starting accelerate on a device that can train, in the precision that suits it."""

import os

import psutil
import torch
from accelerate import Accelerator, PartialState
from accelerate.state import AcceleratorState
from accelerate.utils import parse_flag_from_env, patch_environment

from ..machine.devices import best_dtype, choose_device
from .options import Run

DTYPES = {"no": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def start_processes(name: str | None) -> PartialState:
    device = choose_device(name or ("cpu" if parse_flag_from_env("ACCELERATE_USE_CPU") else None), training=True)
    numbered = device.type != "cpu" and device.index is not None
    alone = int(os.environ.get("WORLD_SIZE", "1")) == 1
    if numbered and not alone:
        raise ValueError(f"--device {name} is one GPU, and there are several processes. Use accelerate's --gpu_ids.")
    if numbered:
        torch.accelerator.set_device_index(device)
    # Or a second run in this process would be held to the first one's device and precision.
    AcceleratorState._reset_state(reset_partial_state=True)
    environment = {"ACCELERATE_TORCH_DEVICE": str(device)} if numbered else {}
    if alone:  # accelerate refuses a machine with several RTX 4000 cards without these, even to use one card
        environment |= {"NCCL_P2P_DISABLE": "1", "NCCL_IB_DISABLE": "1"}
    with patch_environment(**environment):
        return PartialState(cpu=device.type == "cpu")


def start_accelerator(run: Run) -> Accelerator:
    device = start_processes(run.device).device
    launched = os.environ.get("ACCELERATE_MIXED_PRECISION")
    if launched and device.type == "cpu" and torch.get_num_threads() == 1:
        # `accelerate launch` allows each process one thread unless it is told otherwise.
        processes = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        torch.set_num_threads(max(1, (psutil.cpu_count(logical=False) or 1) // processes))
    best = "bf16" if best_dtype(device) == torch.bfloat16 else "no"
    precision = run.mixed_precision or (launched if launched in ("fp16", "bf16") else best)
    if precision == "fp16" and device.type == "cpu":
        raise ValueError("--mixed_precision fp16 needs a GPU. Use bf16 or no.")
    accelerator = Accelerator(
        cpu=device.type == "cpu",
        mixed_precision=precision,
        gradient_accumulation_steps=run.gradient_accumulation_steps,
        log_with=run.report_to,
        project_dir=run.output_dir / "logs",
    )
    if run.report_to and not accelerator.log_with:
        raise ValueError(f"--report_to {run.report_to} needs that tracker: pip install {run.report_to}")
    return accelerator


def micro_batches_of(accelerator: Accelerator) -> int:
    return accelerator.num_processes * accelerator.gradient_accumulation_steps

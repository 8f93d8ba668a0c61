"""Choosing a device on which the job works, and its precision."""

import logging
import os
import shutil

import torch
from torch.nn import functional as F

from ..checks import first_line, machine_trouble

OLDEST_TORCH = "2.9"
NO_CUDA_BUILD = "this build of torch has no CUDA. Install one that has, as pytorch.org shows"
NO_MPS_TRAINING = "torch's MPS backend lacks gradients that training needs, and gets others wrong"

logger = logging.getLogger(__name__)


def check_torch() -> None:
    """Not left to pip, which would upgrade torch alone and so break a torchvision that was built for the old one."""
    if torch.__version__ < OLDEST_TORCH:
        raise ImportError(
            f"This needs torch {OLDEST_TORCH} or later, not {torch.__version__}. Upgrade it together with any "
            "torchvision or torchaudio that you have: pip install --upgrade torch torchvision"
        )


def try_kernels(device: torch.device) -> None:
    """torch counts a GPU as available even if its build, or its cuDNN, has no code for one so old."""
    if device.type == "cuda" and device.index is None:  # each process of a launch keeps to its own
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    x = torch.ones(1, 1, 3, 3, device=device)
    F.conv2d(x, x).item()


def fault_of(device: torch.device, training: bool) -> str | None:
    """Why the job would not work there."""
    if training and device.type == "mps":
        return NO_MPS_TRAINING
    try:
        try_kernels(device)
    except Exception as error:
        if device.type == "cuda" and not torch.backends.cuda.is_built():
            return NO_CUDA_BUILD
        return (machine_trouble(error) or first_line(error)).rstrip(".")
    return None


def choose_device(name: str | None = None, *, training: bool = False) -> torch.device:
    """The device called `name`, or else the quickest that works."""
    check_torch()
    if name is not None:
        try:
            device = torch.device(name)
        except RuntimeError:
            raise ValueError(f"Cannot use the device {name}. Choose cpu, cuda, cuda:N or mps.") from None
        if fault := fault_of(device, training):
            raise ValueError(f"Cannot use the device {name}: {fault}. --device cpu works everywhere.")
        return device
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None:
        if shutil.which("nvidia-smi") and not torch.backends.cuda.is_built():  # as after a plain install on Windows
            logger.warning("Running on the CPU: there is an NVIDIA driver, but %s.", NO_CUDA_BUILD)
    elif fault := fault_of(accelerator, training):
        logger.warning("Running on the CPU and not on %s: %s.", accelerator, fault)
    else:
        return accelerator
    return torch.device("cpu")


def best_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:  # torch 2.9 cannot tell what a CPU has
        native = (
            device.type == "cpu"
            and hasattr(torch.cpu, "get_capabilities")
            and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        )
    return torch.bfloat16 if native else torch.float32

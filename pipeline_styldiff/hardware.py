"""What the machine does best."""

import torch


def best_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32

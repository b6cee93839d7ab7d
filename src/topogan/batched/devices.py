"""Naming a device, and finding where its float64 work is done."""

from functools import cache

import torch
from torch import Tensor

from topogan.errors import InputError

CPU = torch.device("cpu")


def require_device_name(name: object) -> None:
    """Refuse what is no device on any machine."""
    try:
        torch.device("cpu" if name in (None, "auto") or isinstance(name, int) else str(name))
    except RuntimeError:
        raise InputError(f"device is {name!r}.\nUse cpu, cuda, cuda:1, mps or auto.") from None


def device_named(name: str | int | torch.device | None) -> torch.device:
    """Return the device of a torch name, or for "auto" the accelerator if there is one."""
    if name is None or str(name) in ("cpu", "cpu:0"):
        return CPU
    accelerator = torch.accelerator.current_accelerator(True)
    if name == "auto":
        return accelerator or CPU
    count = torch.accelerator.device_count() if accelerator else 0
    present = [f"{accelerator.type}:{index}" for index in range(count) if accelerator]
    if not {str(name), f"{name}:0", f"{accelerator}:{name}"} & set(present):
        raise InputError(
            f"device is {str(name)!r}, which this torch ({torch.__version__}) does not find.\n"
            f"Use one of: {', '.join(['auto', 'cpu', *present])}. For a GPU, see docs/gpu.md."
        )
    return torch.device(name)


@cache
def float64_device(device: torch.device) -> torch.device:
    """Return the device itself, or the CPU for one such as Apple's that has no float64."""
    try:
        torch.empty(1, dtype=torch.float64, device=device)
    except TypeError:
        return CPU
    return device


def in_float64(values: Tensor) -> Tensor:
    """Convert a tensor to float64, moving it to the CPU if its device has no float64."""
    return values.to(float64_device(values.device)).double()


def cast_like(values: Tensor, like: Tensor) -> Tensor:
    """Convert a float64 tensor to the dtype and device of `like`; the dtype first, for Apple."""
    return values.to(like.dtype).to(like.device)

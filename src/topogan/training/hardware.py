"""What the processor at hand is good at."""

import os
import shutil
import sys
from functools import cache

import torch
from llvmlite.binding import get_host_cpu_features

from topogan.parallel import available_cores

MOST_WORKERS = 8
SHARED_BYTES_A_WORKER = 2**29


@cache
def has_bfloat16(device_type: str) -> bool:
    """Whether bfloat16 is done in hardware; emulated, it is far slower than float32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and bool(get_host_cpu_features().get("avx512bf16"))


def automatic_workers(device: torch.device, processes: int) -> int:
    """Loaders for each of a node's training processes. A CPU's cores are better spent on training.

    Elsewhere than on Linux workers are spawned, which an unguarded script does not survive.
    """
    if device.type == "cpu" or sys.platform != "linux":
        return 0
    # Batches travel through shared memory, of which a container may have very little.
    room = shutil.disk_usage("/dev/shm").free // (processes * SHARED_BYTES_A_WORKER)
    cores = available_cores() // processes
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:  # SLURM has shared them out already
        cores = min(available_cores(), int(os.environ.get("SLURM_CPUS_PER_TASK", cores)))
    return min(max(cores - 1, 0), room, MOST_WORKERS)


def automatic_precision(accelerator: str) -> str:
    device = None if accelerator == "cpu" else torch.accelerator.current_accelerator(True)
    return "bf16-mixed" if has_bfloat16(device.type if device else "cpu") else "32-true"

"""From the keys `device` and `batched` to what does the solves."""

import sys
from collections.abc import Mapping
from typing import Any

from topogan.mechanics.engine import ONE_BY_ONE, Engine


def engine_of(config: Mapping[str, Any]) -> Engine:
    device, batched = config["device"], config["batched"]
    if device == "cpu" and batched is False:
        return ONE_BY_ONE
    from topogan.batched.engine import engine_for  # the default needs no torch

    engine = engine_for(device, batched)
    if engine.name.endswith("cpu") and device not in ("cpu", "auto"):
        print(f"Warning: {device} has no float64, so the CPU does the solves.", file=sys.stderr)
    return engine

"""Choose the solver engine from the keys `device` and `batched`."""

from collections.abc import Mapping
from typing import Any

from topogan.errors import warn
from topogan.mechanics.optimize.engine import ONE_BY_ONE, Engine


def engine_of(config: Mapping[str, Any]) -> Engine:
    device, batched = config["device"], config["batched"]
    if device == "cpu" and batched is False:
        return ONE_BY_ONE
    # Imported late, because the default engine needs no torch.
    from topogan.batched.devices import device_named, float64_device
    from topogan.batched.engine import engine_for

    if device != "auto" and float64_device(named := device_named(device)) != named:
        warn(f"{device} has no float64, so the CPU does the solves.")
    return engine_for(device, batched)

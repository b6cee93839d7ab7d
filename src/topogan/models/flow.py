"""Conditional flow matching: learn where a straight path from noise to a design ends."""

from typing import Any

import torch
from torch import Tensor

from topogan import registry
from topogan.errors import TopoganError, require_count
from topogan.models.base import DesignModel
from topogan.training.batch import Batch


@registry.register("model", "flow")
class DesignFlow(DesignModel):
    """Draws by following the flow in `steps` passes. The other arguments are `DesignGAN`'s.

    The network predicts the path's end, from which the velocity follows. So `mse` is the flow
    matching loss, weighted by (1 − t)², and the other terms and the volume layer apply as usual.
    """

    def __init__(self, *, sampler: str = "euler", steps: int = 8, **options: Any) -> None:
        require_count("model.steps", steps, 1)
        registry.lookup("sampler", sampler)
        super().__init__(sampler={"name": sampler, "steps": steps}, **options)

    def training_logits(self, batch: Batch) -> Tensor:
        if batch.reference is None:
            raise TopoganError("a flow needs reference designs.\nSet loader.fresh_from=null.")
        design = 2 * batch.reference - 1
        time = torch.rand_like(batch.volume_fraction) ** 2  # spaced as the sampler's steps are
        noise = self.generator.random_noise(design)
        state = noise.lerp(design, time.view(-1, *[1] * (design.ndim - 1)))
        context = self.generator.context(batch.solvable, state.device)
        given = batch.inputs, batch.volume_fraction, batch.regions
        return self.generator.denoise(*given, state, time, **context)

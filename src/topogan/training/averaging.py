"""A running average of a network's weights."""

import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel


class Averaged(AveragedModel):
    """torch's own reads its count back from the device at every update."""

    def __init__(self, network: nn.Module, decay: float) -> None:
        super().__init__(network)
        self.decay = decay

    @torch.no_grad()
    def update_parameters(self, model: nn.Module) -> None:
        # A short memory at first, or the random initial weights would linger.
        share = (9 / (10 + self.n_averaged)).clamp(min=1 - self.decay)
        share = torch.where(self.n_averaged == 0, 1, share)
        for average, weight in zip(self.module.parameters(), model.parameters(), strict=True):
            average.lerp_(weight, share.to(average.dtype))
        for own, buffer in zip(self.module.buffers(), model.buffers(), strict=True):
            own.copy_(buffer)
        self.n_averaged += 1

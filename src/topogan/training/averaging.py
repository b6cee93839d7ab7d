"""The exponential moving average (EMA) of a generator's weights."""

from copy import deepcopy

import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel

from topogan.errors import InputError
from topogan.networks.state import EXTRA_STATE, clone, plain_keys, settings_of, uncompiled


class EMA(AveragedModel):
    """torch's `AveragedModel`, but without waiting for the device at every update."""

    def __init__(self, network: nn.Module, decay: float) -> None:
        if any(map(nn.parameter.is_lazy, network.state_dict().values())):
            raise InputError(
                "the generator has lazy layers, which its EMA cannot copy.\n"
                "Run the network once before you pass it, or set average_generator=null."
            )
        with torch.no_grad():
            super().__init__(clone(network))
        self.decay = decay
        self.requires_grad_(False)
        keys = (key.rpartition(".") for key in network.state_dict())
        self._stateful = [layer for layer, _, name in keys if name == EXTRA_STATE]

    def copy_settings(self, model: nn.Module) -> None:
        """Take over plain attributes, such as a temperature that a callback anneals."""
        copies, layers = (dict.fromkeys(map(uncompiled, m.modules())) for m in (self.module, model))
        for copy, layer in zip(copies, layers, strict=False):
            vars(copy).update(settings_of(layer))

    @torch.no_grad()
    def update_parameters(self, model: nn.Module) -> None:
        averages, weights = (plain_keys(net.named_parameters()) for net in (self.module, model))
        if averages.keys() != weights.keys():
            raise InputError(
                "the generator's layers changed in training, as pruning changes them, and its EMA "
                "cannot follow.\nSet average_generator=null."
            )
        # A short memory at first, or the random initial weights would linger.
        share = (9 / (10 + self.n_averaged)).clamp(min=1 - self.decay)
        share = torch.where(self.n_averaged == 0, 1, share)
        for name, average in averages.items():
            average.lerp_(weights[name], share.to(average.dtype))
        for copy, buffer in zip(self.module.buffers(), model.buffers(), strict=True):
            copy.copy_(buffer)
        for layer in self._stateful:
            state = deepcopy(model.get_submodule(layer).get_extra_state())
            self.module.get_submodule(layer).set_extra_state(state)
        self.n_averaged += 1

"""Building a model's generator for its data, and keeping its EMA and `hparams` up to date."""

from collections.abc import Mapping
from multiprocessing import parent_process
from typing import Any

from torch import Tensor, nn

from topogan.configuration import plain
from topogan.data.encodings import channel_names
from topogan.errors import InputError
from topogan.inference.training_range import dimensions_of
from topogan.models import arguments
from topogan.models.updates import AlternatingUpdates
from topogan.networks.building import is_ready
from topogan.networks.generator import Generator, with_network
from topogan.networks.state import uncompiled
from topogan.training.averaging import EMA
from topogan.training.data_module import DesignData


class GeneratorModule(AlternatingUpdates):
    """Holds a `generator` and, if `average_generator` is set, its EMA in `averaged`.

    A user may replace the generator, its network or any layer. The EMA and the model file follow.
    """

    generator: Generator

    def __init__(self) -> None:
        super().__init__()
        self._layers: set[nn.Module] = set()  # the generator's, when its EMA was made
        self._built_layers: set[nn.Module] = set()  # any other was put in by the user
        self._may_rebuild = True  # until a trainer has set the model up

    def update_hparams(self, **settings: Any) -> None:
        """Put arguments in `hparams`, as plain data, for `load_from_checkpoint`."""
        self.save_hyperparameters({key: plain(value, key) for key, value in settings.items()})

    @property
    def ema_generator(self) -> Any:
        """The generator that is validated and saved: the EMA, if there is one."""
        self._follow_generator()
        has_ema = self.averaged is not None and self.averaged.n_averaged > 0
        return self.averaged.module if has_ema else self.generator

    def finish_step(self) -> Tensor | None:
        """End every `training_step` with this: it steps the schedulers and the EMA, and logs."""
        self._follow_generator()
        if self.averaged is not None:
            self.averaged.update_parameters(self.generator)
        return super().finish_step()

    @property
    def channel_counts(self) -> tuple[int, int]:
        """The number of input channels, and of the conditions that only a critic sees."""
        data = self.hparams["data"]
        names = (data["channels"], data["conditions"]) if data else channel_names({"name": "rich"})
        return len(names[0]), len(names[1])

    @property
    def _dimensions(self) -> int:
        return dimensions_of(self.hparams["data"])

    def rebuild_networks(self) -> None:
        """Build every network again, for `channel_counts`. A ready network is kept."""
        spec = self.hparams["generator"]
        self._build_generator(
            with_network(spec, self.generator.network) if is_ready(spec) else spec
        )

    def setup(self, stage: str) -> None:
        if isinstance(data := self.trainer.datamodule, DesignData):  # type: ignore[attr-defined]
            self.build_for_data(data.description, training=stage == "fit")
        self._may_rebuild = False
        self._follow_generator()
        # Lightning does this only after loading a checkpoint, which would round float64 away.
        self.trainer.precision_plugin.convert_module(self)

    def build_for_data(self, data: Mapping[str, Any], *, training: bool) -> None:
        """Take in a `DesignData`'s description, and rebuild the networks if its inputs differ."""
        known = self.hparams["data"]
        sizes = self.channel_counts, self._dimensions
        if known:
            arguments.require_same_inputs(known, data, same_pose=not training)
        if training or not known:
            self.update_hparams(data=data)
        if (self.channel_counts, self._dimensions) == sizes:
            return
        # New networks would not come back from a spawned process, and would undo a user's work.
        spawned = self.trainer.world_size > 1 and parent_process() is not None
        networks = nn.ModuleList(getattr(self, name) for name in self.networks)
        frozen = not all(weight.requires_grad for weight in networks.parameters())
        edited = not set(networks.modules()) <= {networks, *self._built_layers}
        if spawned or frozen or edited or not self._may_rebuild:
            self.update_hparams(data=known)
            raise InputError(
                "these data need networks with other inputs than the model's.\n"
                "Make the model with them: tg.DesignGAN(data=data)."
            )
        self.rebuild_networks()

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "generator" and not isinstance(uncompiled(value), Generator):
            self.generator.network = value  # a plain network goes inside the wrapper
        else:
            super().__setattr__(name, value)
        if name == "generator":
            self._follow_generator()

    def _build_generator(self, spec: Mapping[str, Any]) -> None:
        self.generator = Generator(spec, self.channel_counts[0], self._dimensions)
        self._built_layers |= set(self.generator.modules())

    def _follow_generator(self) -> None:
        """If a layer of the generator has been replaced, update `hparams` and restart the EMA."""
        layers = set(map(uncompiled, self.generator.modules()))
        if layers == self._layers:
            return
        self._layers, decay = layers, self.hparams["average_generator"]
        self.update_hparams(generator=self.generator.spec)
        self.averaged: Any = EMA(self.generator, decay) if decay else None
        if self.hparams["compile"]:
            self.generator.network.compile()  # in place, which leaves the weights' names alone

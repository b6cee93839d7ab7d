"""Keeping a model's generator, its EMA, its `hparams` and its checkpoints in agreement."""

from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import parent_process
from pathlib import Path
from typing import Any, Self

from torch import Tensor, nn

from topogan.configuration import merged, plain
from topogan.data.encodings import channel_names
from topogan.errors import InputError, naming
from topogan.inference.checkpoint_file import VERSION, require_whole
from topogan.inference.training_range import dimensions_of
from topogan.models import arguments
from topogan.models.migration import add_weights_of_terms, missing_arguments
from topogan.models.updates import AlternatingUpdates
from topogan.networks.building import is_ready
from topogan.networks.generator import Generator, with_network
from topogan.networks.state import uncompiled
from topogan.targets import without_imports
from topogan.training.averaging import EMA
from topogan.training.data_module import DesignData
from topogan.training.optimizers import Optimisation
from topogan.training.schedules import set_base_rate


class GeneratorModule(AlternatingUpdates):
    """Holds a `generator` and, if `average_generator` is set, its EMA in `averaged`.

    A user may replace the generator, its network or any layer. The EMA and the model file follow.
    """

    generator: Generator
    network_arguments: tuple[str, ...] = ("generator",)  # each may be an `nn.Module`

    def __init__(self) -> None:
        super().__init__()
        self._layers: set[nn.Module] = set()  # the generator's, when its EMA was made
        self._built_layers: set[nn.Module] = set()  # any other was put in by the user
        self._may_rebuild = True  # until a trainer has set the model up
        self._loaded_steps = 0

    def update_hparams(self, **settings: Any) -> None:
        """Put arguments in `hparams`, as plain data, for `load_from_checkpoint`."""
        self.save_hyperparameters({key: plain(value, key) for key, value in settings.items()})

    @property
    def ema_generator(self) -> Any:
        """The generator that is validated and saved: the EMA, if there is one."""
        self._follow_generator()
        has_ema = self.averaged is not None and self.averaged.n_averaged > 0
        return self.averaged.module if has_ema else self.generator

    @property
    def lr(self) -> float:
        """The generator's learning rate. Lightning's learning-rate finder sets it."""
        return self.hparams["optimizer"]["generator"].get("lr")

    @lr.setter
    def lr(self, rate: float) -> None:
        settings = merged(self.hparams["optimizer"], {"generator": {"lr": float(rate)}})
        self.update_hparams(optimizer=settings)
        self.optimisation["generator"] = Optimisation.of(
            settings["generator"], "optimizer.generator"
        )
        with suppress(RuntimeError):  # without a trainer there is no schedule yet
            for config in self.trainer.lr_scheduler_configs[:1]:
                set_base_rate(config.scheduler, float(rate))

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

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        self._follow_generator()
        checkpoint["topogan"] = {"version": VERSION}
        hparams = {k: v for k, v in self.hparams.items() if not isinstance(v, nn.Module)}
        checkpoint["hyper_parameters"] = plain(hparams, "hparams")
        if self.hparams["data"]:
            checkpoint["description"] = self._description()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        with suppress(RuntimeError):  # without a trainer, `load_from_checkpoint` has checked it
            if (path := self.trainer.ckpt_path) and Path(path).is_file():
                with naming(path):
                    require_whole(path)
        self._loaded_steps = checkpoint["global_step"]
        if (stored := checkpoint.get("description")) and self.hparams["data"]:
            arguments.require_same_inputs(stored, self.hparams["data"], same_pose=True)
        if not stored:
            add_weights_of_terms(checkpoint, self)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *given: Any, **options: Any) -> Self:
        """As in Lightning, but with `weights_only` on, and without importing what the file names.

        Pass `generator=` and `critic=` again if the model was given ready networks.
        """
        networks = {
            kind: options.pop(kind)
            for kind in cls.network_arguments
            if isinstance(options.get(kind), nn.Module)
        }
        options = {"weights_only": True, **missing_arguments(checkpoint_path), **options}
        with without_imports(), arguments.supplying(networks):
            return super().load_from_checkpoint(checkpoint_path, *given, **options)

    def _description(self) -> dict[str, Any]:
        if not (data := self.hparams["data"]):
            raise InputError(
                "the model does not know its data, which a predictor needs.\n"
                "Train it first, or make it with them: tg.DesignGAN(data=data)."
            )
        trained_on = {**data["trained_on"], "steps": self.global_step or self._loaded_steps}
        return {
            "architecture": plain(self.generator.spec, "generator"),
            **data,
            "trained_on": trained_on,
        }

"""Keeping a model's generator, its EMA, its `hparams` and its checkpoints in agreement."""

from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from inspect import Parameter
from multiprocessing import parent_process
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from topogan.configuration import merged, plain
from topogan.data.encodings import channel_names
from topogan.errors import InputError, naming
from topogan.inference.checkpoint_file import VERSION, require_whole
from topogan.inference.training_range import dimensions_of
from topogan.models import arguments
from topogan.models.migration import add_weights_of_terms, missing_arguments
from topogan.models.updates import AlternatingUpdates
from topogan.networks.building import is_ready, with_network
from topogan.networks.generator import Generator, is_generator
from topogan.networks.state import plain_keys, set_precision, uncompiled
from topogan.targets import init_parameters, without_imports
from topogan.training.averaging import EMA
from topogan.training.data_module import DesignData
from topogan.training.optimizers import Optimisation
from topogan.training.schedules import set_base_rate

# During `load_from_checkpoint`: the networks to take from the file, each with any ready module.
networks_to_restore: ContextVar[Mapping[str, Any] | None] = ContextVar("networks", default=None)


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
        self.averaged: Any = None

    def update_hparams(self, **settings: Any) -> None:
        """Put arguments in `hparams`, as plain data, for `load_from_checkpoint`."""
        self.save_hyperparameters({key: plain(value, key) for key, value in settings.items()})

    @property
    def ema_generator(self) -> Any:
        """The generator that is validated and saved: the EMA, if there is one."""
        self._follow_generator()
        if self.averaged is None or not self.averaged.n_averaged:
            return self.generator
        if isinstance(self.averaged, EMA):
            self.averaged.copy_settings(self.generator)
        return self.averaged.module

    @property
    def _validated(self) -> Any:
        return self.ema_generator  # apart, for an older subclass may use that name itself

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
        if any(weight.is_complex() for weight in self.parameters()):
            if self.trainer.precision in ("16-true", "bf16-true"):
                raise InputError("this precision makes complex weights real.\nUse bf16-mixed.")
            if self.trainer.precision == "64-true":
                set_precision(self, torch.float64)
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
        if name == "generator" and not is_generator(value):
            self.generator.network = value  # a plain network goes inside the wrapper
        else:
            super().__setattr__(name, value)
        if name == "generator":
            self._follow_generator()

    def _build_generator(self, spec: Mapping[str, Any]) -> None:
        if is_generator(network := spec.get("network")):  # whole, as from a predictor
            self.generator = network.train()  # type: ignore[union-attr]
        else:
            self.generator = Generator(spec, self.channel_counts[0], self._dimensions)
            self._built_layers |= set(self.generator.modules())
        self.update_hparams(generator=self.generator.spec)

    def _follow_generator(self) -> None:
        """If a layer of the generator has been replaced, start its EMA again."""
        layers = set(map(uncompiled, self.generator.modules()))
        if layers == self._layers:
            return
        self._layers, self._optimisers_checked = layers, False
        if decay := self.hparams["average_generator"]:
            self.averaged = EMA(self.generator, decay)
        if self.hparams["compile"]:
            self.generator.network.compile()  # in place, which leaves the weights' names alone

    @property
    def network_specs(self) -> dict[str, dict[str, Any]]:
        """What each network is now. `hparams` hold what it was built as."""
        return {"generator": self.generator.spec}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["topogan"] = {"version": VERSION}
        ready = [kind for kind in self.network_specs if is_ready(self.hparams[kind])]
        hparams = {k: v for k, v in self.hparams.items() if not isinstance(v, nn.Module)}
        checkpoint["hyper_parameters"] = {
            k: plain(hparams[k], k) for k in hparams if k not in ready
        }
        checkpoint["networks"] = plain(self.network_specs, "networks")
        if self.hparams["data"]:
            checkpoint["description"] = self._description()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        with suppress(RuntimeError):  # without a trainer, `load_from_checkpoint` has checked it
            if (path := self.trainer.ckpt_path) and Path(path).is_file():
                with naming(path):
                    require_whole(path)
        self._loaded_steps = checkpoint["global_step"]
        if (stored := checkpoint.get("description")) and self.hparams["data"]:
            arguments.require_same_inputs(stored, self.hparams["data"], same_pose=True)
        if not stored:
            add_weights_of_terms(checkpoint, self)
        for kind, network in (networks_to_restore.get() or {}).items():
            spec = checkpoint.get("networks", self.network_specs)[kind]
            if network is not None or spec != self.network_specs[kind]:
                build = getattr(self, f"_build_{kind}")
                build(spec if network is None else with_network(spec, network))
        # One side may have gone through `torch.compile`, which renames weights.
        names = plain_keys((name, name) for name in self.state_dict())
        state = plain_keys(checkpoint["state_dict"].items())
        if state.keys() != checkpoint["state_dict"].keys() or names.keys() != set(names.values()):
            checkpoint["state_dict"] = {names.get(name, name): state[name] for name in state}

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *given: Any, **options: Any) -> Self:
        """As in Lightning, but with `weights_only` on, and without importing what the file names.

        Pass `generator=` and `critic=` again if the model was given ready networks.
        """
        required = [
            name for name, value in init_parameters(cls).items() if value is Parameter.empty
        ]
        networks: dict[str, nn.Module | None] = {}
        for kind in cls.network_arguments:
            is_module = isinstance(options.get(kind), nn.Module)
            if kind not in options or (is_module and kind not in required):
                networks[kind] = options.pop(kind, None)
        options = {"weights_only": True, **missing_arguments(checkpoint_path), **options}
        token = networks_to_restore.set(networks)
        try:
            with without_imports():
                return super().load_from_checkpoint(checkpoint_path, *given, **options)
        finally:
            networks_to_restore.reset(token)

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

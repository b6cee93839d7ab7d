"""What every model of designs shares: the generator, its average, validation and saving."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing import parent_process
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from lightning import Callback
from torch import Tensor

from topogan.batched.problems import as_tensors
from topogan.configuration import Choice, plain, resolve_config
from topogan.data.encodings import channel_names
from topogan.data.examples import StoredProblems
from topogan.errors import Diverged, InputError, TopoganError, naming, require_count
from topogan.evaluation.metrics import DesignErrors, DesignVariety
from topogan.evaluation.variety import DRAWS
from topogan.inference.checkpoint_file import VERSION, require_whole
from topogan.inference.model_file import save_model
from topogan.inference.predictor import KIND
from topogan.inference.training_range import dimensions_of
from topogan.losses.step import Step, Terms
from topogan.models import arguments
from topogan.models.migration import add_weights_of_terms, missing_arguments
from topogan.models.updates import AlternatingUpdates
from topogan.networks.blocks import channels_last
from topogan.networks.generator import Generator
from topogan.training.averaging import Averaged
from topogan.training.batch import Batch, StepBatches
from topogan.training.data_module import DesignData
from topogan.training.optimizers import Optimisation
from topogan.training.replicas import RandomStates, SharedBuffers


class DesignModel(AlternatingUpdates):
    """A generator that is trained on its terms alone. Subclass it for another way to train one.

    Override `training_step` or `generator_losses` to change how it learns, and `draw_seeded` to
    change how it designs in validation. A model that draws in several passes names their
    `sampler`, and overrides `training_logits`. The other arguments are those of `DesignGAN`.
    """

    def __init__(
        self,
        *,
        generator: Choice = "unet",
        loss: Sequence[str] | Mapping[str, Any] = ("mse", "volume"),
        optimizer: Choice = "muon",
        average_generator: float | None = None,
        compile: bool = False,
        draws: int = 1,
        data: Any = None,
        sampler: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self._replaced = False  # whether a network has been assigned since it was made
        self.save_hyperparameters(ignore="data")  # a subclass's own arguments too
        if self.hparams["sampler"] is sampler:  # the generator's settings keep it
            del self.hparams["sampler"]
        require_count("draws", draws, 1)
        self._draws = draws  # apart from `hparams`, where a subclass may have its own
        generator = resolve_config("generator", generator, "unet")
        if generator.get("sampler") and not sampler:
            raise InputError("generator.sampler is the model's to set.\nUse model=flow.")
        self.remember(
            generator={**generator, "sampler": sampler} if sampler else generator,
            loss=arguments.loss(loss),
            optimizer=arguments.optimizer(optimizer),
            average_generator=arguments.decay(average_generator),
            compile=compile,
            data=data.description if isinstance(data, DesignData) else data,
        )
        for network, spec in self.hparams["optimizer"].items():
            self.optimisation[network] = Optimisation.of(spec, f"optimizer.{network}")
        self._build_generator()
        if draws > 1 and not self.generator.varies:
            raise InputError(
                f"draws is {draws}, but without noise they would all be the same.\n"
                "Set generator.noise=8 'generator.noise_grid=[1,4]', or draws=1."
            )
        if (styles := self.generator.noise_source.styles) % draws:
            raise InputError(
                f"draws is {draws}, so one problem could get one of the {styles} styles twice.\n"
                "Make generator.styles a multiple of draws."
            )
        self.generator_terms = Terms(self.hparams["loss"])
        self.networks.append("generator")
        self.errors, self.variety = DesignErrors(), DesignVariety()
        self._loaded_steps = 0

    def remember(self, **settings: Any) -> None:
        """Put arguments in `hparams`, as plain data, for `load_from_checkpoint`."""
        self.save_hyperparameters({key: plain(value, key) for key, value in settings.items()})

    # Training

    def training_step(self, batches: StepBatches) -> None:
        self.update("generator", self.generator_losses, batches.generator)
        self.finish_step()

    def generator_losses(self, batch: Batch) -> dict[str, Tensor]:
        """The generator's terms, unweighted and by name."""
        return self.generator_terms(self.drawn_step(batch))

    def drawn_step(self, batch: Batch) -> Step:
        """Run the generator that is being trained, `draws` times on each problem."""
        batch = batch.repeated(self._draws)
        logits = self.training_logits(batch)
        return Step(
            problems=batch.problems,
            inputs=batch.inputs,
            volume_fraction=batch.volume_fraction,
            prediction=logits.sigmoid(),
            logits=logits,
            reference=batch.reference,
            stacked=batch.stacked,
            draws=self._draws,
        )

    def training_logits(self, batch: Batch) -> Tensor:
        return self.generator(batch.inputs, batch.volume_fraction, batch.regions, sigmoid=False)

    def finish_step(self) -> None:
        """End every `training_step` with this: schedules, the average, and logging."""
        super().finish_step()
        if self.averaged is not None:
            self.averaged.update_parameters(self.generator)

    @property
    def critic_updates(self) -> int:
        """In each step. The data module draws batches for them."""
        return 0

    @property
    def batches_per_update(self) -> dict[str, int]:
        return {network: settings.accumulate for network, settings in self.optimisation.items()}

    @property
    def reads_problems(self) -> bool:
        """In training. If so, the data module sends a device their tensors with the batch."""
        return getattr(self.generator_terms, "read_problems", True)

    def configure_callbacks(self) -> list[Callback]:
        present = {type(callback) for callback in self.trainer.callbacks}  # type: ignore[attr-defined]
        return [kind() for kind in (RandomStates, SharedBuffers) if kind not in present]

    # Drawing and judging

    @property
    def best_generator(self) -> Any:
        """The generator that is validated and saved: the averaged one, if there is one."""
        return self.generator if self.averaged is None else self.averaged.module

    def forward(self, batch: Batch | StepBatches) -> Tensor:
        """Densities, `(batch, 1, *grid)`, for a batch from any of the data's loaders."""
        return self.draw(batch.generator[0] if isinstance(batch, StepBatches) else batch)

    def draw(self, batch: Batch) -> Tensor:
        """Densities with fixed noise, so that validation neither varies nor disturbs training."""
        return self.draw_seeded(batch, 0)

    def draw_seeded(self, batch: Batch, seed: int) -> Tensor:
        count, _, *grid = batch.inputs.shape
        noise = self.generator.seeded_noise(seed, tuple(grid)).expand(count, -1, *grid)
        return self.best_generator(batch.inputs, batch.volume_fraction, batch.regions, noise)

    def validation_step(self, batch: Batch) -> None:
        if batch.reference is None:
            raise TopoganError("validation needs reference designs.\nImport with references.")
        problems = as_tensors(batch.problems, self.device, batch.stacked)
        self.errors.update(problems, self.draw(batch), batch.reference)
        # Whoever overrides only `draw` designs in a way that the seeds would not show.
        if self.generator.varies and (self._inherits("draw") or not self._inherits("draw_seeded")):
            draws = torch.cat([self.draw_seeded(batch, seed) for seed in range(DRAWS)], dim=1)
            self.variety.update(problems, draws, batch.reference)

    test_step = validation_step

    def _inherits(self, method: str) -> bool:
        return getattr(type(self), method) is getattr(DesignModel, method)

    def on_validation_epoch_end(self) -> None:
        metrics = self._log_errors("val")
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            for config in self.trainer.lr_scheduler_configs:
                settings = self.settings_of(config.scheduler.optimizer)
                settings.observe(config.scheduler, metrics, "val/compliance_error")

    def on_test_epoch_end(self) -> None:
        self._log_errors("test")

    def predict_step(self, batch: Batch) -> Tensor:
        """Densities, `(batch, 1, *grid)`, turned back as their problems are stored."""
        drawn = self.draw(batch).cpu()
        if not isinstance(batch.problems, StoredProblems):
            return drawn
        turned = zip(batch.problems.poses, drawn.numpy(), strict=True)
        return torch.from_numpy(np.array([pose.turn_back(density) for pose, density in turned]))

    def _log_errors(self, split: str) -> dict[str, Tensor]:
        measured = [self.errors, self.variety] if self.variety.update_called else [self.errors]
        metrics = {f"{split}/{k}": value for own in measured for k, value in own.compute().items()}
        for own in measured:
            own.reset()
        if not metrics[f"{split}/mse"].isfinite():  # over all processes, so all of them stop
            raise Diverged("the generator draws NaN.\nLower the learning rate.")
        for name, value in metrics.items():
            self.log(name, value, prog_bar=name == "val/compliance_error")
        return metrics

    # Fitting the networks to the data

    @property
    def channel_counts(self) -> tuple[int, int]:
        """Of the inputs, and of the conditions that only a critic sees."""
        data = self.hparams["data"]
        names = (data["channels"], data["conditions"]) if data else channel_names({"name": "rich"})
        return len(names[0]), len(names[1])

    def rebuild_networks(self) -> None:
        """Make every network anew, for `channel_counts`."""
        self._build_generator()

    def setup(self, stage: str) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if isinstance(data, DesignData):
            self.meet(data.description, training=stage == "fit")
        elif stage == "fit":
            raise InputError(
                "the model draws its batches from a tg.DesignData.\n"
                "Pass that itself, and not its loaders: trainer.fit(model, datamodule=data)."
            )
        # Lightning does this only after loading a checkpoint, which would round float64 away.
        self.trainer.precision_plugin.convert_module(self)

    def meet(self, data: Mapping[str, Any], *, training: bool) -> None:
        """Take in a `DesignData`'s description, before any callback looks at the networks."""
        known, sizes = (
            self.hparams["data"],
            (self.channel_counts, dimensions_of(self.hparams["data"])),
        )
        if known:
            arguments.require_same_inputs(known, data, same_pose=not training)
        if training or not known:
            self.remember(data=data)
        if (self.channel_counts, dimensions_of(self.hparams["data"])) != sizes:
            # New networks would not come back from a spawned process, and would undo a user's work.
            spawned = self.trainer.world_size > 1 and parent_process() is not None
            networks = [getattr(self, name) for name in self.networks]
            frozen = not all(w.requires_grad for network in networks for w in network.parameters())
            if spawned or frozen or self._replaced:
                self.remember(data=known)
                raise InputError(
                    "these data need networks with other inputs than the model's.\n"
                    "Make the model with them: tg.DesignGAN(data=data)."
                )
            self.rebuild_networks()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in getattr(self, "networks", ()):
            self._replaced = True
        super().__setattr__(name, value)

    def _build_generator(self) -> None:
        dimensions = dimensions_of(self.hparams["data"])
        self.generator = Generator(self.hparams["generator"], self.channel_counts[0], dimensions)
        self.generator.to(memory_format=channels_last(dimensions))  # type: ignore[call-overload]
        self.averaged: Averaged | None = None
        if decay := self.hparams["average_generator"]:
            self.averaged = Averaged(self.generator, decay)
            self.averaged.requires_grad_(False)
        if self.hparams["compile"]:
            self.generator.network.compile()  # in place, which leaves the weights' names alone

    # Saving

    def save_model(self, path: str | Path) -> None:
        """Write the generator as a model file, for `tg.load_predictor`."""
        self.require_finite_losses()
        if not self.hparams["data"]:
            raise InputError(
                "the model does not know its data, which a model file describes.\n"
                "Train it first, or make it with them: tg.DesignGAN(data=data)."
            )
        save_model(path, KIND, self.best_generator, self._description())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["topogan"] = {"version": VERSION}
        checkpoint["hyper_parameters"] = plain(self.hparams, "hparams")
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
        """As in Lightning, but `weights_only` is on by default, for a URL too."""
        options = {"weights_only": True, **missing_arguments(checkpoint_path), **options}
        return super().load_from_checkpoint(checkpoint_path, *given, **options)

    def _description(self) -> dict[str, Any]:
        data, steps = self.hparams["data"], self.global_step or self._loaded_steps
        trained_on = {**data["trained_on"], "steps": steps}
        return {"architecture": self.hparams["generator"], **data, "trained_on": trained_on}

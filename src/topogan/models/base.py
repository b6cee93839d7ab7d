"""What every model of designs shares: the generator's loss, validation and saving."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback
from torch import Tensor

from topogan.batched.engine import engine_for
from topogan.batched.problems import as_tensors
from topogan.configuration import Choice
from topogan.errors import Diverged, InputError, TopoganError, require_count
from topogan.evaluation.metrics import DesignErrors, DesignVariety
from topogan.evaluation.objective_errors import ObjectiveErrors
from topogan.evaluation.registered_metrics import RegisteredMetrics
from topogan.evaluation.variety import DRAWS
from topogan.inference.loading import load_generator
from topogan.inference.model_file import save_model
from topogan.inference.predictor import KIND, Predictor
from topogan.inference.probing import probe
from topogan.losses.step import Step, Terms
from topogan.models import arguments
from topogan.models.checks import check_callbacks
from topogan.models.generator_module import GeneratorModule, networks_to_restore
from topogan.models.verification import warn_unless_reproduced
from topogan.networks.building import is_ready
from topogan.networks.state import set_precision, snapshot
from topogan.training.batch import Batch, StepBatches
from topogan.training.data_module import DesignData
from topogan.training.lifeline import EndTogether
from topogan.training.loaders import StepLoader
from topogan.training.optimizers import Optimisation
from topogan.training.replicas import RandomStates, SharedBuffers
from topogan.training.torch_dataset import batch_from_dict, description_of


class DesignModel(GeneratorModule):
    """A generator that is trained on its loss terms alone. Subclass it to train in another way.

    Override `training_step`, `generator_losses` or `training_logits` to change how it learns. How
    it designs belongs in the generator's network, for that is all that a model file holds.
    `sampler` is for flow and diffusion models. The other arguments are those of `DesignGAN`.
    """

    validates_variety = True  # by several draws of each problem, if the generator has noise

    def __init__(
        self,
        *,
        generator: arguments.Network = "unet",
        loss: Sequence[str] | Mapping[str, Any] = ("mse", "volume"),
        optimizer: Choice = "muon",
        metrics: Sequence[str] = (),
        average_generator: float | None = None,
        compile: bool = False,
        draws: int = 1,
        data: Any = None,
        sampler: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(ignore=["data", *self.network_arguments])  # a subclass's too
        if self.hparams["sampler"] is sampler:  # the generator's spec keeps it
            del self.hparams["sampler"]
        require_count("draws", draws, 1)
        self._draws = draws  # apart from `hparams`, where a subclass may have its own
        spec = arguments.network("generator", generator, "unet")
        if spec.get("sampler") and not sampler:
            raise InputError("generator.sampler is the model's to set.\nUse model=flow.")
        self.update_hparams(
            loss=arguments.loss(loss),
            optimizer=arguments.optimizer(optimizer),
            metrics=self.hparams["metrics"],
            average_generator=arguments.decay(average_generator),
            compile=compile,
            data=data.description if isinstance(data, DesignData) else data,
        )
        for network, settings in self.hparams["optimizer"].items():
            self.optimisation[network] = Optimisation.of(settings, f"optimizer.{network}")
        self._build_generator({**spec, "sampler": sampler} if sampler else spec)
        if networks_to_restore.get() is None:  # else the checkpoint's generator is yet to come
            arguments.require_distinct_draws(draws, self.generator)
        self.generator_terms = Terms(self.hparams["loss"])
        self.networks.append("generator")
        self.errors, self.variety = DesignErrors(), DesignVariety()
        self.objective_errors = ObjectiveErrors()
        self.registered_metrics = RegisteredMetrics(arguments.names(metrics, "metrics"))

    # Training

    def training_step(self, batches: StepBatches) -> Tensor | None:
        self.update("generator", self.generator_losses, batches.generator)
        return self.finish_step()

    def generator_losses(self, batch: Batch) -> dict[str, Tensor]:
        """Return the generator's loss terms, unweighted and by name."""
        return self.generator_terms(self.drawn_step(batch))

    def drawn_step(self, batch: Batch) -> Step:
        """Run the generator `draws` times on each problem, and return what the loss terms take."""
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
        """Return the logits that the loss terms judge. A flow model overrides this."""
        return self.draw_logits(batch)

    def draw_logits(self, batch: Batch) -> Tensor:
        """Run the generator that is being trained, with fresh noise."""
        given = batch.inputs, batch.volume_fraction, batch.regions
        return self.generator.draw(*given, batch.solvable)

    @property
    def critic_updates(self) -> int:
        """The number of critic updates in a step, for which the data module draws batches."""
        return 0

    @property
    def batches_per_update(self) -> dict[str, int]:
        return {network: settings.accumulate for network, settings in self.optimisation.items()}

    @property
    def reads_problems(self) -> bool:
        """Whether training needs the problems, which the data module then sends to the device."""
        asked = self.generator.asks_for("problems")
        return asked or getattr(self.generator_terms, "read_problems", True)

    def configure_callbacks(self) -> list[Callback]:
        present = {type(callback) for callback in self.trainer.callbacks}  # type: ignore[attr-defined]
        return [
            kind() for kind in (EndTogether, RandomStates, SharedBuffers) if kind not in present
        ]

    def setup(self, stage: str) -> None:
        super().setup(stage)
        warnings.filterwarnings("ignore", ".* `transfer_batch_to_device` in `LightningModule` but")

    def on_train_start(self) -> None:
        super().on_train_start()
        check_callbacks(self.trainer, self)
        loader = self.trainer.train_dataloader
        if isinstance(loader, StepLoader) and loader.trainer is not self.trainer:
            raise InputError(
                "a DesignData's training loader needs its trainer.\nUse trainer.fit(model, "
                'datamodule=data), or a DataLoader of data.torch_dataset("train").'
            )

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        """Also convert a plain `DataLoader`'s dict, which then serves all of a step's updates."""
        if not isinstance(batch, Mapping):
            return super().transfer_batch_to_device(batch, device, dataloader_idx)
        training = self.trainer.training
        if (data := description_of(batch)) and data != self.hparams["data"]:
            self.build_for_data(data, training=training)
        batch = batch_from_dict(batch, self.dtype).to(device)
        if training and max(self.batches_per_update.values()) > 1:
            raise InputError("accumulate needs datamodule=data.\nUse that, or a larger batch.")
        return StepBatches([[batch]] * self.critic_updates, [batch]) if training else batch

    # Drawing and validation

    def forward(self, batch: Batch | StepBatches | Mapping[str, Tensor]) -> Tensor:
        """Return densities, `(batch, 1, *grid)`, for a batch from any loader."""
        if isinstance(batch, Mapping):
            batch = batch_from_dict(batch, self.dtype)
        return self.draw(batch.generator[0] if isinstance(batch, StepBatches) else batch)

    def draw(self, batch: Batch) -> Tensor:
        """Return densities with fixed noise, so that validation does not disturb training."""
        return self.draw_seeded(batch, 0)

    def draw_seeded(self, batch: Batch, seed: int) -> Tensor:
        """Return the densities that the model's predictor draws with that seed."""
        given = batch.inputs, batch.volume_fraction, batch.regions, batch.problems
        return self._validated.draw(*given, seeds=[seed] * len(batch.inputs)).sigmoid()

    def validation_step(self, batch: Batch) -> None:
        if batch.reference is None:
            raise TopoganError("validation needs reference designs.\nImport with references.")
        problems, prediction = as_tensors(batch.solvable, self.device), self.draw(batch)
        self.errors.update(problems, prediction, batch.reference)
        self.registered_metrics.update(problems, prediction, batch.reference)
        if "objective" in (self.hparams["data"] or {}).get("trained_on", ()):
            self.objective_errors.update(batch.problems, prediction, batch.reference)
        elif self.generator.varies and self.validates_variety:
            draws = torch.cat([self.draw_seeded(batch, seed) for seed in range(DRAWS)], dim=1)
            self.variety.update(problems, draws, batch.reference)

    test_step = validation_step

    def on_validation_epoch_end(self) -> None:
        metrics = self._log_metrics("val")
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            for config in self.trainer.lr_scheduler_configs:
                settings = self.settings_of(config.scheduler.optimizer)
                settings.observe(config.scheduler, metrics, "val/compliance_error")

    def on_test_epoch_end(self) -> None:
        self._log_metrics("test")

    def predict_step(self, batch: Batch) -> Tensor:
        """Return densities, `(batch, 1, *grid)`, in the pose in which the problems are stored."""
        drawn = self.draw(batch).cpu()
        if (poses := getattr(batch.problems, "poses", None)) is None:
            return drawn
        turned = zip(poses, drawn.numpy(), strict=True)
        return torch.from_numpy(np.array([pose.turn_back(density) for pose, density in turned]))

    def _log_metrics(self, split: str) -> dict[str, Tensor]:
        metrics: dict[str, Tensor] = {}
        optional = [m for m in (self.objective_errors, self.variety) if m.update_called]
        sources: list[Any] = [self.errors, *optional, self.registered_metrics]
        for source in sources:
            for name, value in source.compute().items():
                if metrics.setdefault(f"{split}/{name}", value) is not value:
                    raise InputError(f"the metric {name} is built in.\nGive yours another name.")
            source.reset()
        if not metrics[f"{split}/mse"].isfinite():  # over all processes, so all of them stop
            raise Diverged("the generator draws NaN.\nLower the learning rate.")
        for name, value in metrics.items():
            self.log(name, value, prog_bar=name == "val/compliance_error")
        return metrics

    # Saving

    def predictor(self) -> Predictor:
        """Return a predictor with a copy of the weights that `save_model` would save."""
        description, generator = self._description(), snapshot(self._validated)
        set_precision(generator, torch.float32)
        warn_unless_reproduced(self, lambda: generator, "The predictor")
        return Predictor(generator, description, engine=engine_for(self.device))

    def save_model(self, path: str | Path) -> None:
        """Write the generator as a model file, for `tg.load_predictor`.

        The file is then opened again. If it does not draw what the model validates, this warns.
        """
        self.require_finite_losses()
        description, generator = self._description(), snapshot(self._validated)
        network = generator.network if is_ready(description["architecture"]) else None
        if network is not None:  # so that loading can tell whether it is given the same again
            with suppress(Exception):  # the check below names the cause
                description["probe"] = probe(generator, description)
        save_model(path, KIND, generator, description)
        warn_unless_reproduced(self, lambda: load_generator(path, network)[0], f"The file {path}")

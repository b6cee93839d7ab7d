"""Pictures of the same few validation problems as training goes on."""

from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from matplotlib.image import imread

from topogan.plots.structures import Panel, save, sheet


class Previews(Callback):
    def __init__(self, count: int = 6) -> None:
        self.count = count

    def on_validation_end(self, trainer: Trainer, gan: Any) -> None:
        if not trainer.is_global_zero or not self.count or trainer.sanity_checking:
            return
        data = trainer.datamodule  # type: ignore[attr-defined]
        drawn: list[Panel] = []
        references: list[Panel] = []
        for row in data.dataset.split("validation").rows[: self.count]:
            batch = data.batch([row])
            density = gan(batch.to(gan.device))[0, 0].detach().cpu().numpy()
            drawn.append((batch.problems[0], density, f"step {trainer.global_step}"))
            references.append((batch.problems[0], batch.reference[0, 0].numpy(), "reference"))
        path = Path(trainer.default_root_dir, "previews", f"{trainer.global_step:07d}.png")
        save(sheet([drawn, references], size=1.8), path)
        for logger in trainer.loggers:
            if hasattr(logger, "log_image"):
                logger.log_image("previews", [str(path)], step=trainer.global_step)
            elif isinstance(logger, TensorBoardLogger):
                pixels = imread(path)[..., :3]
                logger.experiment.add_image(
                    "previews", pixels, trainer.global_step, dataformats="HWC"
                )

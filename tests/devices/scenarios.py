"""What test_simulated.py runs on the simulated device: `scenarios.py DATA NAME...` prints JSON."""

import json
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import lightning
import numpy as np
import simulated
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, OnExceptionCheckpoint

import topogan as tg
from topogan.cli.main import main
from topogan.errors import Diverged

DATA = sys.argv[1]
SMALL = {"generator": {"width": 8, "max_width": 16, "volume_layer": True}, "critic": {"width": 4}}
QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "limit_val_batches": 0}


class WaitsByStep(lightning.Callback):
    """From the start of one step to that of the next, but for the upload of its batches."""

    def __init__(self):
        self.steps = []

    def on_train_batch_start(self, *_):
        self.steps.append(
            [
                what
                for what in simulated.waits
                if "training/batch.py" not in what and "batched/problems.py" not in what
            ]
        )
        simulated.waits.clear()


def waits():
    """The first three steps are on stored problems, and the rest on fresh ones."""

    @tg.register("loss", "stress")
    def stress(step):
        return step.solutions(differentiable=True).fields["von_mises"].mean().float()

    data = tg.DesignData(DATA, batch_size=2, fresh_from=3, workers=0)
    loss = ["adversarial", "mse", "volume", "compliance", "simp_step"]
    model = tg.DesignGAN(
        **SMALL, loss=loss, average_generator=0.9, optimizer={"generator": {"clip_norm": 1.0}}
    )
    model.generator_terms = type(model.generator_terms)(
        {
            **model.hparams["loss"],
            "stress": {"weight": 0.1},
            "crisp": {"name": "compliance", "weight": 0.1, "sharp": True, "double": True},
        }
    )
    counter, logger = WaitsByStep(), lightning.pytorch.loggers.CSVLogger(".")
    options = {"max_steps": 7, "log_every_n_steps": 6, "enable_checkpointing": False, **QUIET}
    trainer = lightning.Trainer(
        **options, **simulated.trainer_options(), logger=logger, callbacks=counter
    )
    trainer.fit(model, datamodule=data)
    return {"waits": counter.steps[1:], "terms": sorted(trainer.callback_metrics)}


def nan():
    @tg.register("loss", "spoilt")
    def spoilt(step):
        return step.prediction.mean() * (torch.nan if model.global_step == 2 else 1)

    messages = []
    for every in (1, 100):  # a checkpoint comes before the next logged step, or the end does
        model = tg.DesignGAN(
            generator=SMALL["generator"], critic=None, loss={"spoilt": {"weight": 1}}
        )
        saving = [
            ModelCheckpoint("nan", every_n_train_steps=every, save_top_k=-1),
            OnExceptionCheckpoint("nan"),
        ]
        trainer = lightning.Trainer(
            max_steps=4, logger=False, callbacks=saving, **QUIET, **simulated.trainer_options()
        )
        try:
            trainer.fit(model, datamodule=tg.DesignData(DATA, batch_size=2, workers=0))
        except Diverged as error:
            messages.append(str(error))
    return {"messages": messages, "saved": sorted(path.name for path in Path("nan").iterdir())}


def command(*arguments):
    sys.argv = ["topogan", *arguments]
    with suppress(SystemExit):
        main()


def whole_run():
    terms = "loss=[adversarial,mse,volume,compliance,simp_step]"
    given = (
        f"data.path={DATA}",
        "debug=fast",
        "logger=csv",
        "loader.workers=0",
        "loader.fresh_from=2",
        terms,
    )
    run = tg.train(*given, "generator.volume_layer=true", "hydra.run.dir=run", *simulated.OVERRIDES)
    report = json.loads((run.folder / "report" / "report.json").read_text())
    problem = tg.load_dataset(DATA)[0].problem
    there, here = (
        tg.load_predictor("refiner", device=device)(problem, polish=2, check=True)
        for device in (simulated.NAME, "cpu")
    )
    command(
        "generate",
        "data.train=2",
        "data.validation=0",
        "data.test=0",
        "data.width=8",
        "data.height=6",
        "out=made.h5",
        "device=auto",
    )
    return {
        "metrics": run.metrics,
        "timed": report["timed"],
        "made_by": tg.load_dataset("made.h5").made_by,
        "predicted_alike": bool(np.array_equal(there.density, here.density)),
        "factored_there": "linalg_cholesky_ex" in simulated.operations,
    }


def solid():
    given = ("experiment=solid", "debug=fast", "logger=csv", "loader.workers=0", "callbacks=none")
    given += ("loader.fresh_from=2", "trainer.max_steps=2", "evaluate=false", "hydra.run.dir=solid")
    run = tg.train(*given, *simulated.OVERRIDES)
    problem = tg.load_dataset(next(Path("data").glob("solid*.h5")))[0].problem
    designs = (
        tg.load_predictor("solid", device=device)(problem, polish=1)
        for device in (simulated.NAME, "cpu")
    )
    return {"metrics": run.metrics, "compliances": [design.compliance for design in designs]}


def refiner():
    given = (
        "experiment=refiner",
        f"data.path={DATA}",
        "debug=fast",
        "logger=csv",
        "callbacks=none",
    )
    given += ("loader.workers=0", "trainer.max_steps=1", "generator.layout_steps=2")
    return tg.train(*given, "evaluate=false", "hydra.run.dir=refiner", *simulated.OVERRIDES).metrics


def tables():
    quick = ("debug=fast", "logger=csv", *simulated.OVERRIDES)
    names = ("imputer", "penalized_regression")
    return [tg.train(f"experiment={n}", *quick, f"hydra.run.dir={n}").metrics for n in names]


with redirect_stdout(sys.stderr):
    found = {name: globals()[name]() for name in sys.argv[2:]}
print(json.dumps(found))

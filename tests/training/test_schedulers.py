"""Schedulers that hold other schedulers, and why the warm-up is not one of those."""

from types import SimpleNamespace

import pytest
import torch
from torch.optim import lr_scheduler

from topogan.training.optimizers import Optimisation

pytestmark = pytest.mark.filterwarnings("ignore:.*lr_scheduler.step")


def target(name, **options):
    return {"_target_": f"torch.optim.lr_scheduler.{name}", **options}


def configured(scheduler, steps, **options):
    trainer = SimpleNamespace(estimated_stepping_batches=steps, global_step=0)
    settings = Optimisation.of({"name": "sgd", "lr": 1.0, "scheduler": scheduler, **options})
    made = settings.configure(torch.nn.Linear(1, 1), trainer)
    return settings, trainer, SimpleNamespace(**made["lr_scheduler"])


def rates(scheduler, count):
    found = []
    for _ in range(count):
        found.append(scheduler.optimizer.param_groups[0]["lr"])
        scheduler.step()
    return found


SLOW_START = target("ConstantLR", factor=0.1, total_iters=2)
THEN_COSINE = target(
    "SequentialLR", milestones=[2], schedulers=[SLOW_START, target("CosineAnnealingLR")]
)


@pytest.mark.parametrize(
    ("scheduler", "expected"),
    [
        (THEN_COSINE, [0.1, 0.1, 1, 0.75, 0.25]),
        (
            target("ChainedScheduler", schedulers=[SLOW_START, target("ExponentialLR", gamma=0.5)]),
            [0.1, 0.05, 0.25, 0.125, 0.0625],
        ),
    ],
)
def test_nested_schedulers(scheduler, expected):
    assert rates(configured(scheduler, 5)[2].scheduler, 5) == pytest.approx(expected)


def test_a_nested_scheduler_follows_a_run_that_is_made_longer():
    short = configured(THEN_COSINE, 5)[2].scheduler
    rates(short, 4)
    settings, trainer, config = configured(THEN_COSINE, 8)
    config.scheduler.load_state_dict(short.state_dict())
    trainer.global_step = 4
    settings.follow_length(config, trainer)
    whole = rates(configured(THEN_COSINE, 8)[2].scheduler, 8)
    assert rates(config.scheduler, 4) == pytest.approx(whole[4:])


def test_torchs_chained_warm_up_is_lost_beside_one_cycle():
    def used(scheduler):
        """The rate of the first update."""
        [weight, *_] = scheduler.optimizer.param_groups[0]["params"]
        before, weight.grad = weight.item(), torch.ones_like(weight)
        scheduler.optimizer.step()
        return before - weight.item()

    one_cycle = {"max_lr": 25.0, "total_steps": 10}  # it starts at 1
    optimizer = torch.optim.SGD(torch.nn.Linear(1, 1).parameters(), lr=1.0)
    parts = lr_scheduler.LinearLR(optimizer, 0.25), lr_scheduler.OneCycleLR(optimizer, **one_cycle)
    assert used(lr_scheduler.ChainedScheduler(parts)) == pytest.approx(1)
    ours = configured(target("OneCycleLR", **one_cycle), 10, warmup=3)[2].scheduler
    assert used(ours) == pytest.approx(0.25)

"""Training the models that vary: a GAN with several draws of each problem, and the flow."""

import lightning as L
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import topogan as tg
from topogan.errors import InputError, TopoganError

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings(
        "ignore:.*(many workers|LeafSpec|logging interval|pre-optimization|dirpath)"
    ),
]
STYLED = ("generator.noise=2", "generator.noise_grid=[1,3]", "generator.styles=2")


def test_the_critic_scores_every_draw_with_its_own_problem(tiny_data):
    data = tg.DesignData(tiny_data, batch_size=3)
    model = tg.DesignGAN(
        generator={"width": 4, "noise": 1}, adversarial="relativistic", draws=2, data=data
    )
    seen = []
    model.generator_terms.register_forward_pre_hook(lambda _, given: seen.extend(given))
    data.setup("validate")
    batch = next(iter(data.val_dataloader()))
    model.generator_losses(batch)
    (step,) = seen
    assert len(step.problems) == len(step.scores) == 2 * len(batch.problems)
    for draw in (0, 1):
        assert torch.equal(step.reference[draw::2], batch.reference)
        assert np.array_equal(step.problems[2 + draw].loads, batch.problems[1].loads)
        scores = model.score(batch, step.prediction[draw::2])
        torch.testing.assert_close(step.scores[draw::2], scores)
    assert not torch.equal(step.prediction[0], step.prediction[1])


def test_a_generator_with_noise_starts_from_one_without(train_tiny, tiny_data):
    plain = train_tiny("critic=none")
    frozen = (f"start_from.generator={plain.folder}", "optimizer.generator.lr=0")
    terms = ("draws=2", "+loss=[parting,parted_step,lag,idle_material]", "monitor=val/wasted_draws")
    noisy = train_tiny(*STYLED, *frozen, *terms)
    assert noisy.metrics["val/wasted_draws"] == 1 - noisy.metrics["val/distinct_designs"] / 8

    before, after = plain.predictor.generator, noisy.predictor.generator
    given = torch.randn(1, before.in_channels, 12, 16), torch.tensor([0.4])
    free = torch.zeros(1, 1, 12, 16)
    expected = before(*given, free)
    torch.testing.assert_close(after(*given, free, torch.zeros(1, 2, 12, 16)), expected)
    assert not torch.allclose(after(*given, free), expected)

    again = train_tiny(*STYLED, "seed=1", f"start_from.generator={noisy.folder}")
    assert torch.equal(again.predictor.generator.noise_source.centres, after.noise_source.centres)


def test_a_spectral_norm_is_widened_too(train_tiny):
    same = ("generator=u_se_resnet", "generator.norm=spectral", "critic=none")
    start = f"start_from.generator={train_tiny(*same).folder}"
    assert train_tiny(*same, *STYLED, start).predictor.varies


def test_a_subclass_keeps_its_own_draws_and_its_own_way_to_draw(tiny_data):
    class Copying(tg.DesignGAN):
        def __init__(self, draws=4, **options):
            super().__init__(**options)

        def draw(self, batch):
            return batch.reference

    model = Copying(draws=6, generator={"width": 4, "noise": 1})
    assert Copying(**model.hparams).hparams.draws == 6
    trainer = L.Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
    (metrics,) = trainer.validate(model, datamodule=tg.DesignData(tiny_data), verbose=False)
    assert metrics["val/compliance_error"] == 0
    assert "val/wasted_draws" not in metrics


def test_a_flow_has_the_same_predictor_and_judge(train_tiny, tiny_data):
    run = train_tiny("model=flow", "model.steps=3", "evaluate=true")
    assert {"val/mmd", "test/distinct_designs", "test/compliance_error"} <= set(run.metrics)
    problem, passes = tiny_data.split("test")[0].problem, []
    predictor = tg.load_predictor(run.folder)
    predictor.generator.network.register_forward_hook(lambda *_: passes.append(1))
    first, second = predictor.sample(problem, 2)
    assert len(passes) == 3
    assert not np.array_equal(first.raw, second.raw)
    stored = tg.load_predictor(run.folder / "checkpoints" / "best.ckpt").sample(problem, 2)
    assert np.array_equal(stored[0].density, first.density)


def test_a_flow_resumes_exactly_under_a_stock_trainer(tiny_data, tmp_path):
    def run(seed, checkpoint=None):
        torch.manual_seed(seed)
        model = tg.DesignFlow(generator={"width": 4}, steps=2, average_generator=0.9)
        saving = ModelCheckpoint(
            tmp_path / str(seed), "{step}", save_top_k=-1, every_n_train_steps=3
        )
        quiet = {"logger": False, "enable_progress_bar": False, "num_sanity_val_steps": 0}
        trainer = L.Trainer(accelerator="cpu", max_epochs=2, callbacks=saving, **quiet)
        trainer.fit(model, datamodule=tg.DesignData(tiny_data, batch_size=4), ckpt_path=checkpoint)
        return model.state_dict()

    whole, checkpoint = run(0), tmp_path / "0" / "step=3.ckpt"
    torch.testing.assert_close(run(1, checkpoint), whole, rtol=0, atol=0)
    assert tg.DesignFlow.load_from_checkpoint(checkpoint).generator.sampler["steps"] == 2


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["draws=2"], "without noise"),
        ([*STYLED, "draws=3"], "multiple of draws"),
        ([*STYLED, "monitor=val/distinct_designs"], "val/wasted_draws"),
        (["+generator.sampler=euler"], "model=flow"),
        (["model=flow", "model.sampler=heun"], "unknown sampler"),
        (["model=flow", "generator.styles=2"], "its own noise"),
        (["model=flow", "n_critic=3"], "no use for n_critic"),
        (["model=flow", "model.steps=0"], "steps"),
        (["model=flow", "loader.fresh_from=0"], "needs reference designs"),
    ],
)
def test_what_cannot_work_is_refused(train_tiny, overrides, cause):
    with pytest.raises((InputError, TopoganError), match=cause):
        train_tiny(*overrides)

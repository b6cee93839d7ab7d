"""What a run's opening lines and its logs say of the method."""

import topogan as tg
from topogan.formats.run_folder import RunFolder
from topogan.losses.legend import legend


def test_the_classic_gan_names_its_four_terms_and_counts_its_updates(train_tiny, capsys):
    run = train_tiny("experiment=bce_gp", "trainer.max_steps=2")
    lines = [line.split(maxsplit=2) for line in capsys.readouterr().out.splitlines()]
    named = {line[0]: (line[1], line[2].split(":")[0]) for line in lines if "/" in line[0]}
    assert named == {
        "critic/adversarial": ("1", "BCE"),
        "critic/gradient_penalty": ("10", "Gradient penalty"),
        "generator/adversarial": ("0.01", "BCE"),
        "generator/mse": ("1", "MSE"),
        "generator/volume": ("0.1", "Volume-fraction MAE"),
    }
    tg.train(f"resume={run.folder}", "trainer.max_steps=3")
    rows = RunFolder(run.folder).metrics().values()
    assert all(named.keys() <= row.keys() for row in rows)
    assert [(r["updates/critic"], r["updates/generator"]) for r in rows] == [
        (5, 1),
        (10, 2),
        (15, 3),
    ]


def test_settings_that_change_a_formula_are_shown():
    smoothed = {"name": "bce", "critic_smoothing": 0.1}
    assert "(critic_smoothing=0.1)" in legend(tg.DesignGAN(adversarial=smoothed))


def test_without_a_critic_only_the_terms_that_are_logged_are_named():
    loss = {"adversarial": {"weight": 1}, "fit": {"name": "mse", "weight": 2}}
    text = legend(tg.DesignGAN(critic=None, generator={"width": 4}, loss=loss))
    assert "critic" not in text
    assert "adversarial" not in text
    assert ["generator/fit", "2", "MSE:"] in [line.split()[:3] for line in text.splitlines()]

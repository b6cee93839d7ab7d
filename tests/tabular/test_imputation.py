import csv

import numpy as np
import pytest
import torch

from topogan.errors import InputError
from topogan.tabular import arrays, impute, load_imputer
from topogan.tabular.imputation import Imputation, masked_mse, synthetic_rows
from topogan.tabular.scaling import default_names
from topogan.tabular.table import read_table
from topogan.tabular.task import TableData

RECIPES = ["imputer", "denoising_autoencoder"]


def error_of(filled, truth, gapped):
    return np.sqrt(np.mean(np.square((filled - truth) / truth.std(axis=0))[np.isnan(gapped)]))


def loss_and_gradients(task, batch):
    loss = task.losses(*batch)["loss"]
    return loss, *torch.autograd.grad(loss, list(task.parameters()))


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("stored", [np.nan, np.inf, -np.inf, 1e30, -3.0])
def test_what_a_gap_holds_changes_neither_loss_nor_gradient(related, config_of, recipe, stored):
    task = Imputation(related()[1], default_names(5), config_of(recipe))
    clean, observed, *rest = TableData(task, 64, 0).batch(0)
    assert not observed.all()
    expected, found = (
        loss_and_gradients(task, [torch.where(observed, clean, value), observed, *rest])
        for value in (0.0, stored)
    )
    assert all(tensor.abs().sum() > 0 for tensor in expected)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_the_loss_is_the_mean_over_the_mask():
    target, mask = torch.tensor([1.0, 3.0, np.nan]), torch.tensor([True, True, False])
    assert masked_mse(torch.zeros(3), target, mask) == 5


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_batch_without_an_observed_cell_gives_zeros(related, config_of, recipe):
    task = Imputation(related()[1], default_names(5), config_of(recipe))
    clean, observed, *rest = TableData(task, 8, 0).batch(0)
    results = loss_and_gradients(task, [clean * np.nan, observed & False, *rest])
    assert all((tensor == 0).all() for tensor in results)


def test_training_never_sees_a_held_out_cell(related, config_of):
    truth, _ = related()
    task = Imputation(truth, default_names(5), config_of("imputer"))
    assert task.held_out.sum(axis=0).tolist() == [20] * 5
    unseen = np.isnan(task.encoded)
    np.testing.assert_array_equal(truth[unseen], task.truth[task.held_out])


@pytest.mark.parametrize("batch_size", [4, 7, 25])
def test_each_epoch_has_every_row_once_in_a_new_order(batch_size):
    class Rows:
        rows = 10

        def draw(self, rows, random):
            return (rows,)

    data = TableData(Rows(), batch_size, 0)
    epochs = np.concatenate([data.batch(number)[0] for number in range(10)]).reshape(-1, 10)
    assert (np.sort(epochs) == np.arange(10)).all()
    assert len(np.unique(epochs, axis=0)) == len(epochs) == batch_size


def test_the_classic_recipe(train):
    run = train("denoising_autoencoder", "trainer.log_every_n_steps=1")
    network = load_imputer(run.folder).network
    assert [tuple(layer.weight.shape) for layer in network[::2]] == [(150, 34), (34, 150)]
    assert [type(layer) for layer in network[1::2]] == [torch.nn.LeakyReLU] * 2
    with (run.folder / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    losses, medians = (
        [float(row[key]) for row in rows if row[key]] for key in ("train/loss", "train/median_loss")
    )
    assert medians == pytest.approx(np.median(np.reshape(losses, (10, 10)), axis=1))
    assert medians[-1] < medians[0] / 2


def test_the_classic_recipe_takes_logarithms_and_zeros_as_gaps(config_of):
    rows = synthetic_rows(0)
    assert rows.shape == (100, 34)
    assert (rows == 0).mean() == pytest.approx(0.159, abs=0.02)
    task = Imputation(rows, default_names(34), config_of("denoising_autoencoder"))
    seen = ~np.isnan(task.encoded)
    assert not seen[rows == 0].any()
    np.testing.assert_allclose(np.exp(task.encoded[seen]), rows[seen], rtol=1e-5)
    assert (task.imputer(rows) > 0).all()
    with pytest.raises(InputError, match="'column 1' has negative values"):
        task.imputer(-rows)


def test_the_python_call_and_the_command_share_one_recipe(config_of):
    config = config_of("imputer", "logger=csv")
    for key, value in arrays.RECIPE.items():
        assert value.items() <= config[key].items() if key == "trainer" else value == config[key]
    assert impute.__kwdefaults__["steps"] == config["trainer"]["max_steps"]
    assert config["callbacks"]["early_stopping"]["patience"] == arrays.PATIENCE


def test_an_array_is_filled_and_the_model_fills_new_rows(related, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth, gapped = related()
    before, state = gapped.copy(), torch.get_rng_state()
    filled = impute(gapped, steps=200, save="model.safetensors")
    np.testing.assert_array_equal(gapped, before)
    np.testing.assert_array_equal(np.where(np.isnan(gapped), np.nan, filled), gapped)
    assert error_of(filled, truth, gapped) < 0.5
    assert torch.equal(torch.get_rng_state(), state)
    assert [path.name for path in tmp_path.iterdir()] == ["model.safetensors"]

    imputer = load_imputer("model.safetensors")
    np.testing.assert_array_equal(imputer(gapped), filled)
    truth, gapped = related(seed=1)
    assert error_of(imputer(gapped), truth, gapped) < 0.5
    np.testing.assert_array_equal(imputer(truth), truth)


def test_constants_zeros_and_empty_rows(related):
    _, gapped = related(40)
    gapped[:, 0], gapped[:20, 1], gapped[5] = 0.1, 0.0, np.nan
    gapped[6, 0] = -np.inf
    with pytest.warns(UserWarning, match="0 in 'column 2' may stand for a gap"):
        filled = impute(gapped, steps=2)
    assert (filled[:, 0] == 0.1).all()
    assert (filled[:5, 1] == 0).all()
    assert filled[5, 3] == pytest.approx(np.nanmean(gapped[:, 3]), rel=0.05)


def test_the_seed_decides(related):
    first, again, other = (impute(related(40)[1], steps=2, seed=seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2, 3], r"shape is \(3,\)"),
        ([[1, "x"], [2, 3]], "Give rows of numbers"),
        ([[1, np.inf], [2, 3]], r"\[0, 1\] is infinite"),
        ([[1, None], [2, np.nan]], "'column 2' has no values"),
        ([[1, 2], [1, np.nan]], "no column has two different values"),
    ],
)
def test_a_bad_array_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        impute(values)


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "limit"), [(8366, 0.78), (300, 0.85)])
def test_real_measurements_are_filled_far_better_than_by_means(reference_data, rows, limit):
    truth = read_table(reference_data / "tables" / "nhanes_2017_2018_labs.csv").values[:rows]
    hidden = (np.random.default_rng(7).random(truth.shape) < 0.1) & ~np.isnan(truth)
    gapped = np.where(hidden, np.nan, truth)
    network, means = (
        np.linalg.norm(((filled - truth) / np.nanstd(truth, axis=0))[hidden])
        for filled in (impute(gapped), np.nanmean(gapped, axis=0))
    )
    assert network < limit * means

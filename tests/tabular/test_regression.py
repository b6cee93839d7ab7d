import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from topogan.errors import InputError
from topogan.tabular import load_regressor
from topogan.tabular.network import build_network
from topogan.tabular.regression import penalised_losses, synthetic_rows


@pytest.fixture
def batch():
    rows = torch.from_numpy(synthetic_rows(0)[:8])
    return rows[:, :5], rows[:, 5:]


def mlp(activation):
    return build_network({"name": "mlp", "hidden": [10], "activation": activation}, 5, 1).double()


def gradient_of(value, network):
    parts = torch.autograd.grad(value, list(network.parameters()), materialize_grads=True)
    return parameters_to_vector(parts)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("term", ["slope", "loss"])
def test_the_penaltys_gradient_matches_finite_differences(batch, activation, term):
    network = mlp(activation)
    found = gradient_of(penalised_losses(network, *batch, 0.7)[term], network)
    weights = parameters_to_vector(network.parameters()).detach()

    def at(vector):
        vector_to_parameters(vector, network.parameters())
        return penalised_losses(network, *batch, 0.7)[term].detach()

    steps = 1e-6 * torch.eye(len(weights), dtype=torch.float64)
    expected = torch.stack([(at(weights + step) - at(weights - step)) / 2e-6 for step in steps])
    assert expected.abs().max() > 0.01
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-8)


def test_the_penalty_of_a_plane_is_its_slope():
    plane = torch.nn.Linear(2, 1)
    plane.weight.data, x = torch.tensor([[3.0, -4.0]]), torch.ones(4, 2)
    terms = penalised_losses(plane, x, plane(x).detach() + 2, 0.1)
    assert {k: v.item() for k, v in terms.items()} == pytest.approx(
        {"mse": 4, "slope": 5, "loss": 4.5}
    )


def test_dead_relus_leave_the_gradient_finite(batch):
    network = mlp("relu")
    torch.nn.init.constant_(network[0].bias, -100)
    terms = penalised_losses(network, *batch, 1.0)
    assert terms["slope"] == 0
    gradient = gradient_of(terms["loss"], network)
    assert (gradient[:-1] == 0).all()
    assert gradient[-1].item() == pytest.approx(2 * (network[2].bias - batch[1]).mean().item())


def test_a_larger_weight_gives_a_flatter_function(train):
    x, slopes = synthetic_rows(1)[:, :5], []
    for penalty in (0, 0.5, 1.5):
        run = train("penalized_regression", f"penalty={penalty}", "trainer.max_steps=150")
        fitted = load_regressor(run.folder)
        differences = [(fitted(x + step) - fitted(x - step)) / 0.02 for step in 0.01 * np.eye(5)]
        slopes.append(np.linalg.norm(differences, axis=0).mean())
    assert slopes[0] > 1.2 * slopes[1] > 2 * slopes[2]


def test_a_table_is_fitted_in_its_own_units(train, tmp_path, capsys):
    x = np.random.default_rng(0).uniform([0, 1000], [1, 3000], (100, 2))
    lines = [f"{i},{a},{500 + 40 * a - b / 100},{b}" for i, (a, b) in enumerate(x)]
    (tmp_path / "t.csv").write_text("\n".join(["id,a,price,b", *lines, "100,,3,4"]))
    options = f"table={tmp_path / 't.csv'}", "target=price", "penalty=0", "trainer.max_steps=200"
    fitted = load_regressor(train("penalized_regression", *options).folder)
    assert "for a gap in their inputs: 1" in capsys.readouterr().out
    assert (fitted.columns, fitted.target) == (["a", "b"], "price")
    assert fitted([[0.25, 2000], [0.75, 1500]]) == pytest.approx([490, 515], abs=1.5)
    with pytest.raises(InputError, match="row 0 has no 'b'"):
        fitted([[0.5, np.nan]])

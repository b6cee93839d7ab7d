"""Model files of format version 1 must load, and answer alike, for ever. Never remake them."""

from pathlib import Path

import numpy as np
import pytest

from topogan.errors import InputError
from topogan.tabular import load_imputer, load_regressor

V1 = Path(__file__).parents[1] / "fixtures" / "v1"


@pytest.mark.parametrize(
    ("name", "expected"),
    [("imputer", [8.530625, 4.874282]), ("classic_imputer", [9.075155, 4.507119])],
)
def test_a_stored_imputer(name, expected):
    imputer = load_imputer(V1 / f"{name}.safetensors")
    assert imputer.columns == ["a", "b", "c"]
    filled = imputer([[5.5, 60, np.nan], [np.nan, 45, 6.5]])
    np.testing.assert_allclose(filled, [[5.5, 60, expected[0]], [expected[1], 45, 6.5]], rtol=1e-5)


def test_a_stored_regressor():
    regressor = load_regressor(V1 / "regressor.safetensors")
    assert (regressor.columns, regressor.target) == (["a", "b"], "c")
    np.testing.assert_allclose(regressor([[5.5, 60], [4, 45]]), [9.474909, 6.524152], rtol=1e-5)


def test_stored_models_with_categories():
    """Both learnt c = a + 4 for men, and c = a for women. b is 1 where a is above 5."""
    imputer, sex = load_imputer(V1 / "categories_imputer.safetensors"), {"sex": ["M", "F"]}
    filled = imputer([[5.5, 1, np.nan], [4, np.nan, 4]], sex)
    np.testing.assert_allclose(filled, [[5.5, 1, 9.848972], [4, 0, 4]], rtol=1e-5)
    assert imputer.fill_categories([[5, 1, 9], [5, 1, 5]], {"sex": ["", ""]}) == sex
    regressor = load_regressor(V1 / "categories_regressor.safetensors")
    np.testing.assert_allclose(regressor([[5.5, 1], [4, 0]], sex), [9.582943, 3.965103], rtol=1e-5)


def test_a_model_of_the_other_kind_is_refused():
    with pytest.raises(InputError, match="kind is regressor"):
        load_imputer(V1 / "regressor.safetensors")


def test_rows_must_have_the_models_columns_in_its_order():
    class Frame(list):
        columns = ("b", "a", "c")

    imputer = load_imputer(V1 / "imputer.safetensors")
    with pytest.raises(InputError, match=r"Give \(rows, 3\)"):
        imputer([[1, 2]])
    with pytest.raises(InputError, match="another order"):
        imputer(Frame([[1, 2, 3]]))


@pytest.mark.slow
def test_using_a_model_needs_neither_lightning_nor_hydra(python):
    script = (
        "import sys; from topogan.tabular import load_imputer; "
        f"load_imputer({str(V1 / 'imputer.safetensors')!r}); "
        "print({'lightning', 'hydra'} & set(sys.modules))"
    )
    assert python("-c", script) == "set()\n"

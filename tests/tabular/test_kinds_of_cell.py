"""Gap codes, censored cells and categories, from the file to the filled file."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import yaml

from topogan.tabular import impute, load_imputer, load_regressor
from topogan.tabular.gap_codes import likely_gap_codes
from topogan.tabular.limits import median_between
from topogan.tabular.table import read_table

QUICK = "trainer.max_steps=60", "batch_size=64", "optimizer.lr=0.02", "network.members=2"
REGRESSION = "train", "experiment=penalized_regression", "logger=csv", "table=t.csv"
WEIGHTS = np.random.default_rng(0).normal(75, 12, 392).round(1)


@pytest.fixture
def people():
    """Fat follows from sex, and the marker and `tall` from height."""
    random = np.random.default_rng(0)
    female, height = random.random(200) < 0.5, random.normal(170, 10, 200).round()
    return {
        "sex": np.where(female, "F", 'M, "man"'),
        "height": height,
        "fat": (20 + 10 * female + random.normal(0, 1, 200)).round(1),
        "marker": np.exp((height - 175) / 10).round(2),
        "tall": (height > 170).astype(int),
    }


def write(columns, path="t.csv", **gaps):
    """Each keyword names a column, with the rows to replace and the text to put there."""
    cells = {name: np.array(values, dtype=object) for name, values in columns.items()}
    for name, (rows, text) in gaps.items():
        cells[name][rows] = text
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([cells, *zip(*cells.values(), strict=True)])


def read(path):
    with Path(path).open(newline="") as file:
        return {name: np.array(cells) for name, *cells in zip(*csv.reader(file), strict=True)}


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        ([*WEIGHTS, *[-999] * 8], {"-999": 8}),
        ([*WEIGHTS, 9999, 7777, 7777], {"7777": 2, "9999": 1}),
        ([*WEIGHTS, -1], {"-1": 1}),
        ([*WEIGHTS, *[-32768] * 3], {"-32768": 3}),
        ([*range(18, 66), 99, 99], {"99": 2}),
        ([*WEIGHTS, -99, -99, -98], {"-99": 2, "-98": 1}),
        ([1, 2] * 20 + [7, 9, 9], {"7": 1, "9": 2}),
        ([*range(90, 100)] * 3, {}),
        ([*range(-3, 11)] * 3, {}),
        ([0, 1] * 20 + [-9], {"-9": 1}),
        ([*WEIGHTS, 77, 88, 99, 99, 400], {}),
        ([*range(-5, 6)] * 3, {}),
        ([-1, 0, 1] * 9, {}),
        ([0, 1] * 20, {}),
        ([np.nan], {}),
    ],
)
def test_gap_codes_are_told_from_measurements(column, codes):
    assert likely_gap_codes(np.array(column, float)) == codes


def test_real_measurements_have_no_gap_code(reference_data):
    values = read_table(reference_data / "tables" / "nhanes_2017_2018_labs.csv").values
    assert not any(map(likely_gap_codes, values.T))


def test_a_gap_code_gets_a_warning_whose_advice_works(cli, people):
    write(people, height=(slice(8), "-999"))
    said = cli("impute", "table=t.csv", "trainer.max_steps=1")[2]
    assert "column 'height' has -999 in 8 cells" in said
    assert "'missing=[-999]'" in said
    assert cli("impute", "table=t.csv", "missing=[-999]", "out=f.csv", *QUICK)[2] == ""
    assert read("f.csv")["height"][:8].astype(float) == pytest.approx(people["height"][:8], abs=8)
    with pytest.warns(UserWarning, match="-999 in 'column 1'"):
        impute(read_table("t.csv").values, steps=1)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("<0.2", []),
        ("<0.2", ["missing=['<0.2']"]),
        ("≤ 0.2", ["limits=false", "missing=['≤ 0.2']"]),
        ("<LOD", []),
    ],
)
def test_a_value_under_a_detection_limit_is_filled_under_it(cli, people, text, options):
    low, high = people["marker"] <= 0.2, people["height"] > 185
    high &= "limits=false" not in options
    write(people, marker=(low, text), height=(high, ">185"))
    assert cli("impute", "table=t.csv", "out=f.csv", "trainer.max_steps=2", *options)[0] == 0
    markers, heights = (read("f.csv")[name].astype(float) for name in ("marker", "height"))
    limit = people["marker"][~low].min() if "LOD" in text else 0.2
    assert ((markers[low] > 0) & (markers[low] < limit)).all()
    assert np.median(markers[low]) == pytest.approx(0.1, abs=0.025)
    assert (heights[high] > 185).all()
    np.testing.assert_array_equal(markers[~low], people["marker"][~low])


def test_guesses_judge_nothing_and_a_limit_is_no_gap_code(cli, people):
    people["kids"] = np.arange(200) % 3
    write(people, marker=(slice(180), "<0.01"), height=(0, ">999"), kids=(slice(9), ">2"))
    printed = cli("impute", "table=t.csv", "missing=[999]", "out=f.csv", "trainer.max_steps=1")[1]
    assert ["marker", "2"] in [line.split()[:2] for line in printed.splitlines()]
    filled = read("f.csv")
    assert float(filled["height"][0]) > 999
    assert (filled["kids"][:9].astype(int) > 2).all()
    said = cli(*REGRESSION, "target=marker", "trainer.max_steps=1")[2]
    assert "180 values of marker lie beyond a limit" in said
    assert read_table("t.csv", ignore=["height", "kids"]).left_alone["marker"] == "text"


def test_words_that_may_be_labels_are_kept_or_named(cli, people):
    write(people | {"dip": ["-", "+"] * 100, "region": ["NA", "EU", "AS", "EU"] * 50})
    named = "columns=[height,fat,dip,region]"
    said = cli("impute", "table=t.csv", named, "out=f.csv", "trainer.max_steps=1")[2]
    assert list(read("f.csv")["dip"]) == ["-", "+"] * 100
    assert "50 cells of 'NA' were filled as gaps" in said


def test_the_median_of_a_truncated_normal_distribution():
    one, tails = np.ones(3), np.array([[0, -np.inf, 0], [np.inf, 0, 0.2]])
    found = median_between(np.array([0, 0, 1000]), one, *tails)
    assert found == pytest.approx([0.67449, -0.67449, 0.198], abs=1e-5)


def test_limits_are_read_in_any_dialect_and_age_groups_stay_text(tmp_path):
    rows = ["a;b;age", "1,5;<0,25;<18", "<1;< 0,5;18-65", "2,5;0,75;>65", ">3;BDL;<18"]
    (tmp_path / "t.csv").write_text("\n".join(rows))
    table = read_table(tmp_path / "t.csv", limits=True)
    assert table.left_alone == {"age": "text"}
    least, most = table.bounds()
    assert least.T.tolist() == [[-np.inf, 0, -np.inf, 3], [0, 0, -np.inf, 0]]
    assert most.T.tolist() == [[np.inf, 1, np.inf, np.inf], [0.25, 0.5, np.inf, 0.75]]


def test_categories_are_inputs_and_are_filled_only_when_named(cli, people):
    write(people, fat=(slice(20), ""), sex=(slice(20, 40), ""), tall=(slice(40, 60), "NA"))
    errors = {}
    for name, key in [
        ("blind", "max_categories=0"),
        ("usual", "seed=0"),
        ("named", "columns=[sex,height,fat,tall]"),
    ]:
        _, printed, _ = cli("impute", "table=t.csv", f"hydra.run.dir={name}", key, *QUICK)
        filled = read(f"{name}/filled.csv")
        errors[name] = np.abs(filled["fat"].astype(float) - people["fat"]).sum() / 20
        sexes = people["sex"][20:40] if name == "named" else [""] * 20
        assert list(filled["sex"][20:40]) == list(sexes)
        assert set(filled["tall"]) == {"0", "1"}
        assert (filled["tall"].astype(int) != people["tall"]).sum() <= 4
    assert max(errors["usual"], errors["named"]) < 0.5 * errors["blind"]
    assert "of 18 held-out labels are wrong" in printed

    assert cli("predict", "model=named", "table=t.csv", "out=again.csv")[0] == 0
    assert Path("again.csv").read_bytes() == Path("named/filled.csv").read_bytes()
    imputer = load_imputer("usual")
    rows = imputer([[170, np.nan, 0.6, 0]] * 2, {"sex": ["f", 'M, "man"']})
    assert rows[:, 1] == pytest.approx([30, 20], abs=3)
    write({name: people[name] for name in imputer.columns})
    assert "no column 'sex'" in cli("impute", "model=usual", "table=t.csv")[2]


def test_none_may_be_a_category_and_names_are_not(tmp_path):
    drugs = ["None", "aspirin", "NA", "Aspirin"] * 3
    write({"drug": drugs, "name": [*"abcdefghijab"], "dose": [1.5, 2] * 6}, tmp_path / "t.csv")
    table = read_table(tmp_path / "t.csv", max_categories=10)
    assert table.categories == {"drug": [drug.replace("NA", "") for drug in drugs]}


def test_regression_advises_filling_only_the_inputs(cli, people):
    write(people, fat=(slice(50), ""), height=(slice(40, 60), "-9"))
    printed = cli(*REGRESSION, "target=fat", "missing=[-9]", "trainer.max_steps=1")[1]
    assert "Rows left out for having no fat: 50\n" in printed
    assert "Rows left out for a gap in their inputs: 10\n" in printed
    advice = printed.partition("To fill the inputs only: topogan ")[2].splitlines()[0]
    assert cli(*shlex.split(advice), "trainer.max_steps=1")[0] == 0
    filled = read("inputs_filled.csv")
    assert (filled["fat"] == "").sum() == 50
    assert filled["height"].astype(float).min() > 100


def test_a_regressor_reports_in_units_beside_a_linear_fit_and_predicts_a_table(cli, people):
    write(people)
    options = "target=fat", "penalty=0", "trainer.max_steps=150", "hydra.run.dir=run"
    printed = cli(*REGRESSION, *options)[1]
    held = np.random.default_rng([0, 0]).permutation(200)[:40]
    fat, numbers = people["fat"], np.column_stack([people[n] for n in ("height", "marker", "tall")])
    inputs = np.column_stack([numbers, people["sex"] == "F", np.ones(200)])
    slopes = np.linalg.lstsq(np.delete(inputs, held, 0), np.delete(fat, held), rcond=None)[0]
    network = load_regressor("run")(numbers, {"sex": people["sex"]})
    result = json.loads(Path("run/result.json").read_text())
    for name, prefix, fitted in (("network", "", network), ("linear", "linear_", inputs @ slopes)):
        mse = np.square(fitted - fat)[held].mean()
        scores = pytest.approx([mse**0.5, 1 - mse / fat[held].var()], rel=2e-3)
        line = next(line for line in printed.splitlines() if line.startswith(name))
        assert list(map(float, line.split()[-2:])) == scores
        assert [result[f"val/{prefix}rmse"], result[f"val/{prefix}r2"]] == scores
    assert result["val/rmse"] < 2  # without sex it would be 5

    new = {name: people[name] for name in ("tall", "marker", "sex", "height")}
    write(new, "new.csv", height=(3, ""))
    status, printed, _ = cli("predict", "model=run", "table=new.csv", "out=p.csv")
    assert (status, "Predicted 199 of 200 rows" in printed) == (0, True)
    *others, predicted = read("p.csv").values()
    np.testing.assert_array_equal(others, list(read("new.csv").values()))
    assert predicted[3] == ""
    assert np.delete(predicted, 3).astype(float) == pytest.approx(np.delete(network, 3), abs=0.01)
    with pytest.warns(UserWarning, match="also uses sex"):
        load_regressor("run")(numbers)


def test_a_sweep_over_the_penalty_is_ranked_without_it(cli, people):
    write(people)
    sweep = "-m", "target=fat", "penalty=3,0", "trainer.max_steps=60", "hydra.sweep.dir=s"
    printed = cli(*REGRESSION, *sweep)[1]
    assert "Rows are ranked by val/rmse." in printed
    assert printed.index("| 0  ") < printed.index("| 3  ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "problem is missing"),
        (["table=t.csv"], "model is missing"),
        (["table=t.csv", "model=shipped"], "shipped is a generator"),
        (["table=t.csv", "model=run", "polish=3"], "polish is for a design"),
        (["problem=mbb", "missing=[-9]"], "missing is for a table"),
    ],
)
def test_predict_does_not_mix_tables_and_designs(cli, arguments, message):
    status, _, said = cli("predict", *arguments)
    assert (status, message in said) == (1, True), said


def test_a_run_from_before_categories_carries_on_with_its_own_network(cli, people):
    write(people, marker=(slice(150), "<0.5"))  # which was a column of text
    command = "impute", "table=t.csv", "hydra.run.dir=run"
    earlier = {"network": {"name": "mlp", "hidden": [8], "activation": "silu"}, "held_out": 0.1}
    earlier["denoising"] = {"hide": 0.25, "noise": 0.0, "feed_mask": True, "logarithm": False}
    keys = [f"~{key}" for key in earlier] + ["~limits", "~max_categories"]
    keys += [
        f"+{k}={yaml.dump(v, default_flow_style=True).splitlines()[0]}" for k, v in earlier.items()
    ]
    assert cli(*command, *keys, "trainer.max_steps=2")[0] == 0
    record = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(record | {"overrides": ["table=t.csv"]}))
    for steps, again in enumerate([("train", "resume=run"), command, command], 3):
        status, printed, said = cli(*again, f"trainer.max_steps={steps}")
        assert (status, f"after step {steps - 1}" in printed, said) == (0, True, "")
    assert load_imputer("run").details["architecture"] == earlier["network"]

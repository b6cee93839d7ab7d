"""What a paper needs: other programs' designs, and a sweep's table."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import topogan as tg
from topogan.formats.tables import Table


@pytest.fixture
def judged(cli, tiny_data):
    def run(*overrides):
        common = ("designs=theirs", f"data.path={tiny_data.path}", "out=report")
        return cli("evaluate", *common, *overrides)

    Path("theirs").mkdir()
    return run


def rows(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("name", "first"), [("{}", 0), ("v2_design_{:03}", 9), ("{}_18x12", 20)])
def test_a_folder_of_designs_is_judged_as_a_designer_is(judged, tiny_data, name, first):
    def designer(problem):
        return tg.Design(problem, np.rint(255 * tg.optimize(problem, steps=3).density) / 255)

    a, b, c, d = (designer(sample.problem).density for sample in tiny_data.split("test"))
    stems = [f"theirs/{name.format(first + number)}" for number in range(4)]
    np.save(stems[0], a)
    np.savetxt(f"{stems[1]}.csv", b, delimiter=";")
    Image.fromarray(np.uint8(np.rint(255 - 255 * c))).save(f"{stems[2]}.PNG")
    np.save(stems[3], d[None])
    Path(f"{stems[3]}.png").write_text("a plot of it")
    Path("theirs/summary.csv").write_text("no design")
    status, printed, said = judged(f"baselines={first == 0}")
    assert status == 0, said
    expected = tg.evaluate(designer, tiny_data, baselines=False)
    assert [float(row["error"]) for row in rows("report/problems.csv")] == pytest.approx(
        [row["error"] for row in expected.rows]
    )
    report = json.loads(Path("report/report.json").read_text())
    assert (report["model"], expected.name) == ("the designs in theirs", "designer")
    assert "the designs in theirs" in printed
    assert "seconds" not in report["summary"]["model"]
    assert "model's time" not in printed


@pytest.mark.parametrize(
    ("names", "shape", "override", "complaint"),
    [
        ("0 1 3 4", (12, 18), "split=test", "without 2"),
        ("0 1 2", (12, 18), "split=test", "3 designs, numbered 0 to 2, for 4 problems"),
        ("0 1 2 3 03", (12, 18), "split=test", "both have the number 3"),
        ("a b c d", (12, 18), "split=test", "no numbered designs"),
        ("0 1 2 3", (18, 12), "split=test", "theirs/0.npy: the design is 12 × 18"),
        ("0 1 2 3", (12, 18), "polish=[5]", "polish is for a model"),
        ("0 1 2 3", (12, 18), "model=run", "model is for a model"),
        ("0 1 2 3", (12, 18), "data.path=null", "needs their problems"),
    ],
)
def test_designs_that_cannot_be_paired_are_refused(judged, names, shape, override, complaint):
    for name in names.split():
        np.save(f"theirs/{name}", np.ones(shape))
    status, _, said = judged(override)
    assert status == 1
    assert complaint in said


@pytest.mark.slow
def test_a_sweeps_table_is_written_and_its_runs_judged_on_other_data(cli, tiny_data):
    quiet = ("debug=fast", "logger=csv", "callbacks=none", "evaluate=false")
    sweep = ("-m", "seed=0,1", "+model.n_critic=1", "hydra.sweep.dir=s")
    assert cli("train", *quiet, f"data.path={tiny_data.path}", *sweep)[0] == 0
    errors = [
        json.loads(Path(f"s/{n}/result.json").read_text())["val/compliance_error"] for n in "01"
    ]
    assert cli("evaluate", "model=s", "out=tables")[0] == 0
    assert sorted(path.name for path in Path("tables").iterdir()) == [
        "curves.pdf",
        "curves.png",
        "sweep.csv",
        "sweep.md",
        "sweep.tex",
    ]
    [row] = rows("tables/sweep.csv")
    assert float(row["val/compliance_error (%)"]) == pytest.approx(100 * np.mean(errors))
    assert float(row["val/compliance_error (%) sd"]) == pytest.approx(100 * np.std(errors, ddof=1))

    samples = tiny_data.split("train")[:3]
    other = tg.save_dataset(
        "other.h5", [s.problem for s in samples], [s.density for s in samples], ["test"] * 3
    )
    status, printed, _ = cli(
        "evaluate", "model=s", "data.path=other.h5", "out=t.csv", "baselines=false"
    )
    assert (status, "test split of other.h5" in printed) == (0, True)
    reports = [tg.evaluate(tg.load_predictor(f"s/{n}"), other, baselines=False) for n in "01"]
    mean = np.mean([report.summary["model"]["mean"] for report in reports])
    assert float(rows("t.csv")[0]["test/compliance_error (%)"]) == pytest.approx(
        100 * mean, rel=1e-4
    )
    assert json.loads(Path("t/1/report.json").read_text())["model"] == "s/1"
    assert "Model: s/1" in Path("t/1/report.html").read_text()


def test_a_cell_stays_text_in_every_format():
    table = Table(["+key", "a_b (%)"], [["=1|\\x_&<b>", [2456.0, 2458.0]], ["-0.5", []]], ["x\ny"])
    assert table.csv().splitlines() == [
        "'+key,a_b (%),a_b (%) sd",
        f"'=1|\\x_&<b>,2457.0,{2**0.5}",
        "-0.5,,",
    ]
    assert "| =1\\|\\\\x_&\\<b> | 2457 ± 1 |" in table.markdown()
    assert table.latex().splitlines()[:6] == [
        "% x y",
        r"\begin{tabular}{lr}",
        r"\hline",
        r"+key & a\_b (\%) \\",
        r"\hline",
        r"=1\textbar{}\textbackslash{}x\_\&\textless{}b\textgreater{} & 2457 $\pm$ 1 \\",
    ]


def test_a_shipped_model_is_judged_by_its_name(cli, tiny_data):
    few = (f"data.path={tiny_data.path}", "baselines=false", "polish=[]", "variety=2")
    status, said, _ = cli("evaluate", "model=varied", "out=report", *few)
    assert status == 0
    assert "the varied model" in said
    assert "8 draws for each of 2 problems" in said

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import topogan as tg
from topogan.data.recipe import Recipe
from topogan.errors import TopoganError
from topogan.evaluation.scoring import judged_compliance
from topogan.evaluation.variety import variety
from topogan.formats.designs import sample_folders
from topogan.inference import checking, predictor, shipped
from topogan.inference.model_file import read_description, save_model
from topogan.inference.predictor import KIND, Predictor
from topogan.inference.shipped import model_path
from topogan.networks.generator import Generator

PROBLEM = """{width: 14, height: 8, volume_fraction: 0.4, supports: [{edge: left, fix: xy}],
loads: [{x: 14, y: 0, force: [0, -1]}]}"""


def untrained(dimensions=2, sway=30.0, **options):
    """A tiny network whose noise has that much more say than at the start of training."""
    details = read_description(shipped.FILES["shipped" if dimensions == 2 else "solid"])
    spec = {"name": "unet", "width": 8, "depth": 1, "volume_layer": True, "noise": 2, **options}
    torch.manual_seed(0)
    generator = Generator(spec, len(details["channels"]), dimensions)
    with torch.no_grad():
        for weight in generator.parameters():
            weight += 0.1 * torch.randn_like(weight)
        stem = next(weight for weight in generator.parameters() if weight.ndim > 2)
        stem[:, generator.in_channels :] *= sway
    return Predictor(generator, details | {"architecture": spec})


@pytest.fixture(scope="module")
def noisy():
    return untrained(noise_grid=3)


@pytest.fixture
def varied(noisy, tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("package") / "varied.safetensors"
    save_model(path, KIND, noisy.generator, noisy.details)
    monkeypatch.setitem(shipped.FILES, "varied", path)
    return path


@pytest.fixture
def predict(cli, varied):
    Path("p.yaml").write_text(PROBLEM)
    return lambda *more: cli("predict", "problem=p.yaml", "out=o", "check=false", *more)


def in_common(some, others):
    return sum(any(np.allclose(a.raw, b.raw, atol=1e-3) for b in others) for a in some)


def listing(folder="o"):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.parametrize("dimensions", [2, 3])
def test_samples_are_sound_solved_and_stiffest_first(cantilever, block, dimensions):
    problem = cantilever(14, 8) if dimensions == 2 else block()
    designs = untrained(dimensions, noise_grid=3).sample(problem, 3)
    found = [vars(design)["compliance"] for design in designs]
    assert found == sorted(set(found))
    assert found == pytest.approx([tg.solve(problem, d.density).compliance for d in designs])
    assert not any("alike" in warning for design in designs for warning in design.warnings)


def test_a_draw_depends_on_the_seed_alone(noisy, cantilever, monkeypatch):
    problem = cantilever()
    five = noisy.sample(problem, 5)
    assert in_common(noisy.sample(problem, 2), five) == 2
    assert in_common(noisy.sample(problem, 5, seed=1), five) == 0
    monkeypatch.setattr(predictor, "BATCH_ELEMENTS", 2 * problem.solid.size)
    assert in_common(five, noisy.sample(problem, 5)) == 5


def test_both_engines_give_the_same_samples(varied, cantilever):
    plain, batched = (tg.load_predictor(varied, batched=b) for b in (False, True))
    found = [[d.compliance for d in own.sample(cantilever(), 3)] for own in (plain, batched)]
    assert found[0] == pytest.approx(found[1], rel=1e-4)


def test_the_work_is_shared(noisy, cantilever, monkeypatch):
    calls = []

    def count(owner, name, size):
        own = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a: calls.append((name, size(*a))) or own(*a))

    count(predictor, "encode", lambda *_: 1)
    count(noisy.generator, "logits", lambda inputs, *_: len(inputs))
    count(checking, "coarse_simp_compliances", lambda problems, _: len(problems))
    designs = noisy.sample(cantilever(), 4, polish=2, check=True)
    assert calls == [("encode", 1), ("logits", 4), ("coarse_simp_compliances", 1)]
    assert [d.compliance for d in designs] == sorted(d.compliance for d in designs)
    assert all(len(d.history) == 2 for d in designs)
    assert [d.check.compliance for d in designs] == [d.delivered_compliance for d in designs]


def test_a_subclass_keeps_its_own_pass(noisy, cantilever):
    seeds = []

    class Own(Predictor):
        def run_generator(self, viewed, inputs, seed=0):
            seeds.append(seed)
            return super().run_generator(viewed, inputs, seed)

    designs = Own(noisy.generator, noisy.details).sample(cantilever(), 3)
    assert len(set(seeds)) == in_common(designs, noisy.sample(cantilever(), 3)) == 3


def test_a_model_that_offers_no_choice_says_so(cantilever, block):
    default = tg.load_predictor()
    assert not default.varies
    with pytest.raises(ValueError, match=r'cannot vary.*\n.*load_predictor\("varied"\)'):
        default.sample(cantilever(), 2)
    with pytest.raises(ValueError, match=r"cannot vary.*\nTrain one"):
        default.sample(block(), 2)
    np.testing.assert_array_equal(default.sample(cantilever(), 1)[0].raw, default(cantilever()).raw)
    for design in untrained(sway=1e-4).sample(cantilever(), 3):
        assert "3 designs are alike" in design.warnings[-1]


def test_a_shipped_name_gives_way_to_the_users_own_model(varied, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("varied").mkdir()
    assert tg.load_predictor("varied").name == "the varied model"
    assert model_path("varied") == varied
    assert model_path("./varied") == model_path(Path("varied")) == Path("varied")
    shutil.copy(varied, "varied/model.safetensors")
    assert tg.load_predictor("varied").name == "varied"
    assert [model_path(name).stem for name in ("shipped", "solid")] == ["shipped", "solid"]


def test_a_notebook_shows_one_picture(noisy, cantilever):
    designs = noisy.sample(cantilever(), 2)
    assert designs._repr_png_().startswith(b"\x89PNG")
    assert [axes.get_title()[:13] for axes in tg.plot(designs).axes] == [
        "1: compliance",
        "2: compliance",
    ]


def test_the_command_writes_a_set_and_replaces_only_its_own_files(predict, cli):
    status, said, warned = predict("samples=4")
    assert (status, said.split()[:2]) == (0, ["design", "compliance"]), warned
    assert listing() == ["sample_1", "sample_2", "sample_3", "sample_4", "samples.png"]
    summaries = [json.loads(Path(f"o/sample_{n}/summary.json").read_text()) for n in (1, 2)]
    assert [(s["rank"], s["settings"]["model"]) for s in summaries] == [
        (1, "varied"),
        (2, "varied"),
    ]
    assert summaries[0]["compliance"] < summaries[1]["compliance"]
    assert cli("export", "design=o/sample_3", "formats=[vtk]", "out=o/sample_3")[0] == 0
    assert "such as the stiffest: o/sample_1" in cli("export", "design=o")[2]

    Path("o/sample_1/notes.txt").write_text("mine")
    shutil.copytree("o/sample_2", "o/sample_20")
    _, said, warned = predict("samples=2", "seed=1")
    assert listing() == ["sample_1", "sample_2", "sample_20", "sample_3", "samples.png"]
    assert listing("o/sample_3") == ["design.vtk"]
    assert "earlier design: sample_3/design.vtk" in warned
    assert "Removed an earlier run's designs: sample_3, sample_4" in said

    assert predict()[0] == 0
    assert not {"sample_2", "samples.png"} & set(listing())
    assert (listing("o/sample_1"), len(listing("o/sample_20"))) == (["notes.txt"], 5)


def test_a_failed_write_leaves_the_earlier_set(noisy, cantilever, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    (tmp_path / "sample_1").mkdir()
    (tmp_path / "sample_1/summary.json").write_text('{"rank": 1}')
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", full)
    with pytest.raises(TopoganError, match="No space left"):
        sample_folders.write_samples(tmp_path, noisy.sample(cantilever(), 2), {})
    assert (listing(tmp_path), listing(tmp_path / "sample_1")) == (["sample_1"], ["summary.json"])


@pytest.mark.parametrize("name", ["samples.png", "sample_2", "sample_2/design.npy"])
def test_a_users_file_is_not_overwritten(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match="would be overwritten"):
        sample_folders.require_room(tmp_path, 2)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("samples=0", "samples is 0"),
        ("samples=2 best_of=2", "Leave one out"),
        ("samples=2 model=shipped", "the shipped model cannot vary"),
        ("samples=2 problem=heat_sink", "is for 2D elasticity"),
    ],
)
def test_bad_requests_are_refused(predict, given, cause):
    assert cause in predict(*given.split())[2]
    assert not Path("o").exists()


def test_the_shipped_varied_model_offers_a_choice():
    predictor, found = tg.load_predictor("varied"), []
    for number in range(8):
        problem = Recipe(suite="standard", seed=88).draw("test", number)[0]
        best = judged_compliance(problem, tg.optimize(problem).density)
        found.append(variety(problem, [d.density for d in predictor.sample(problem, 8)], best))
    assert np.mean([own["distinct"] for own in found]) >= 4.5
    assert np.median([own["errors"] for own in found]) < 0.04
    assert shipped.FILES["varied"].stat().st_size < 10e6

"""Every key that the user sets is read, or gets a warning that names it."""

import re
from pathlib import Path

import pytest

import topogan as tg
from topogan import registry
from topogan.cli.job import Job
from topogan.errors import InputError
from topogan.runs.building import build_data, build_model, design_keys
from topogan.runs.keys import warn_of_unread_keys


class Lazy(tg.DesignGAN):
    def __init__(self, penalty_every=1, seed=123, **options):
        super().__init__(**options)
        self.penalty_every, self.seed = penalty_every, seed


@pytest.fixture(autouse=True)
def lazy(monkeypatch):
    monkeypatch.setitem(registry.table("model"), "lazy", Lazy)


@pytest.fixture
def unread(capsys):
    """The warnings of a design run, by the key that each names."""

    def check(*overrides):
        job = Job.composed("train", overrides)
        warn_of_unread_keys(job, design_keys(job.config))
        return warned(capsys.readouterr().err)

    return check


@pytest.fixture
def model_of(tiny_data, tmp_path):
    def build(*overrides):
        job = Job.composed("train", overrides)
        data = build_data(job.config, tiny_data, tmp_path)
        return build_model(job.config, data, tmp_path, job.typed_keys)

    return build


@pytest.fixture
def experiment(tmp_path):
    """Writes a user's experiment, and gives the overrides that choose it."""

    def write(text):
        (tmp_path / "experiment").mkdir()
        (tmp_path / "experiment" / "mine.yaml").write_text(f"# @package _global_\n{text}")
        return f"hydra.searchpath=[file://{tmp_path}]", "experiment=mine"

    return write


def warned(text):
    return dict(re.findall(r"Warning: nothing reads the key (\S+)\. (.*)", text))


def test_a_new_top_level_key_sets_a_subclasss_argument(train_tiny, capsys):
    run = train_tiny("model.name=lazy", "+penalty_every=16", "+nonsense=1", "trainer.max_steps=1")
    assert list(warned(capsys.readouterr().err)) == ["nonsense"]
    tg.train(f"resume={run.folder}", "trainer.max_steps=2")
    assert not warned(capsys.readouterr().err)
    assert Lazy.load_from_checkpoint(run.folder / "checkpoints/last.ckpt").penalty_every == 16


def test_a_parameter_with_the_name_of_a_runs_key_keeps_its_default(model_of):
    assert model_of("model.name=lazy", "seed=5").seed == 123
    assert model_of("model.name=lazy", "+model.seed=7").seed == 7


def test_a_key_that_the_model_has_no_use_for_is_an_error_if_typed(model_of, unread, experiment):
    with pytest.raises(InputError, match="model flow has no use for n_critic"):
        model_of("model=flow", "n_critic=2")
    assert list(unread("model=flow", *experiment("n_critic: 3"))) == ["n_critic"]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["+penalty_every=16"], {"penalty_every": "Leave it out."}),
        (["+max_steps=5"], {"max_steps": "Did you mean trainer.max_steps=...?"}),
        (["critic=none", "+critic.dropout=0.1"], {"critic.dropout": "Leave it out."}),
        (["+rate=0.1", "optimizer.critic.lr=${rate}"], {}),
        (["+tag=träger (1)", "logger.wandb.name=${tag}"], {}),
        (["+tag=a", "hydra.run.dir=runs/${tag}"], {}),
        (["+mine={a:1,b:2}", "seed=${oc.select:mine.a,0}"], {"mine.b": "Leave it out."}),
        (["data.path=absent.h5", "data.train=5"], {}),
    ],
)
def test_only_an_unread_key_gets_a_warning(unread, overrides, expected):
    assert unread(*overrides) == expected


def test_a_data_set_that_exists_takes_no_other_key(unread, tiny_data):
    path = f"data.path={tiny_data.path}"
    assert not unread(path)
    assert not unread("data=file", path)
    found = unread(path, "+data.batch_size=2", "data.width=32")
    assert found["data.batch_size"].endswith("Did you mean batch_size=...?")
    assert found["data.width"] == "A data set that exists is used as it is. Leave it out."


def test_the_keys_of_a_users_yaml_are_checked_too(unread, experiment, tiny_data):
    text = f"n_critc: 3\nrate: 1\nseed: ${{rate}}\ndata: {{path: {tiny_data.path}, batch_size: 2}}"
    assert set(unread(*experiment(text))) == {"n_critc", "data.batch_size"}


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("optimize problem=cantilever steps=0", []),
        ("generate data.train=1 data.validation=0 data.test=0 data.width=6 data.height=4", []),
        ("impute debug=fast +n_critic=3", ["n_critic"]),
        ("train experiment=imputer debug=fast logger=csv", []),
        ("train experiment=penalized_regression debug=fast logger=csv pose=none", ["pose"]),
    ],
)
def test_every_verb_and_task_warns(cli, command, keys):
    status, _, said = cli(*command.split(), "+nonsense=1")
    assert status == 0, said
    assert set(warned(said)) == {"nonsense", *keys}


def test_filling_a_table_with_a_saved_model_warns_too(cli):
    model = Path(__file__).parents[1] / "fixtures" / "v1" / "imputer.safetensors"
    said = cli("impute", f"model={model}", "table=absent.csv", "+nonsense=1")[2]
    assert list(warned(said)) == ["nonsense"]


def test_a_yaml_may_give_a_part_by_its_name_alone(unread, experiment):
    assert not unread(*experiment("critic: patch\ngenerator: convnext"))


def test_a_null_critic_is_no_critic(experiment):
    expected = Job.composed("train", ["critic=none"]).config
    assert Job.composed("train", ["critic=null"]).config == expected
    in_yaml = experiment("defaults: [override /critic: null]")
    assert Job.composed("train", in_yaml).config == expected


def test_a_runs_folder_is_the_same_wherever_it_is_named():
    job = Job.composed("train", ["+a=${hydra:run.dir}", "+b=${hydra:runtime.output_dir}"])
    assert Path(job.config["a"]).absolute() == Path(job.config["b"]) == job.folder


def test_resuming_a_run_without_a_critic_warns_of_no_critics_keys(train_tiny, capsys):
    run = train_tiny("critic=none", "loss=[mse]", "trainer.max_steps=1")
    tg.train(f"resume={run.folder}", "trainer.max_steps=2")
    assert "nothing reads" not in capsys.readouterr().err

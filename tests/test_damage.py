"""A stored file with one bad block gives what was stored, or an error of ours that names it."""

import faulthandler
import shutil
from pathlib import Path

import h5py
import lightning as L
import numpy as np
import pytest

import topogan as tg
from topogan.data import generation
from topogan.data.generation import generate, generate_shard
from topogan.data.recipe import Recipe
from topogan.errors import InputError
from topogan.inference.checkpoint_file import read_checkpoint
from topogan.inference.model_file import read_model

V1 = Path(__file__).parent / "fixtures" / "v1"
V2 = V1.with_name("v2")


def samples(path):
    dataset = tg.load_dataset(path)
    parts = [(s.problem, s.density.tolist(), s.split, s.family) for s in dataset]
    return parts, dataset.settings


def plain(content):
    if isinstance(content, dict):
        return {key: plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [plain(value) for value in content]
    return content.tolist() if hasattr(content, "tolist") else content


READERS = {
    ".h5": samples,
    ".safetensors": lambda path: plain(read_model(path, "generator")),
    ".ckpt": lambda path: plain(read_checkpoint(path)),
}


@pytest.fixture(autouse=True)
def watchdog():
    """A hang inside HDF5 would otherwise hold the tests for ever."""
    faulthandler.dump_traceback_later(600, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


def damaged(content, seed):
    """A block of 4 KB or a sector, zeroed or scrambled; or one bit."""
    random, changed = np.random.default_rng(seed), bytearray(content)
    size = (4096, 4096, 512, 512, 1)[seed % 5]
    start = random.integers(-(-len(content) // size)) * size
    length = len(changed[start : start + size])
    if size == 1:
        changed[start] ^= 1 << random.integers(8)
    else:
        changed[start : start + size] = random.bytes(length) if seed % 2 else bytes(length)
    return changed


@pytest.mark.parametrize("name", ["data.h5", "model.safetensors", "checkpoints/last.ckpt"])
def test_200_damages_to_a_new_file(train_tiny, tiny_data, tmp_path, name):
    original = tiny_data.path if name == "data.h5" else train_tiny().folder / name
    read, path = READERS[original.suffix], tmp_path / original.name
    expected, refused = read(original), []
    for seed in range(200):
        path.unlink(missing_ok=True)
        path.write_bytes(damaged(original.read_bytes(), seed))
        try:
            assert read(path) == expected, seed
        except InputError as error:
            refused.append(str(error))
    assert len(refused) > 100
    assert all(message.startswith(str(path)) and "\n" in message for message in refused)


def test_no_zeroed_block_of_an_unchecked_data_set_hangs_or_drops_designs(tmp_path):
    content, refused = (V1 / "dataset.h5").read_bytes(), 0
    for start in range(0, len(content), 4096):
        path = tmp_path / f"{start}.h5"
        path.write_bytes((content[:start] + bytes(4096) + content[start + 4096 :])[: len(content)])
        try:
            assert all(sample.density.any() for sample in tg.load_dataset(path))
        except InputError as error:
            refused += str(error).startswith(str(path))
    assert refused > 10


def test_a_stock_trainer_does_not_resume_from_a_damaged_checkpoint(tiny_data, tmp_path):
    def fit(**options):
        trainer = L.Trainer(max_steps=1, limit_val_batches=0, barebones=True, accelerator="cpu")
        model = tg.DesignGAN(generator={"width": 4, "depth": 1}, critic={"width": 4, "depth": 1})
        trainer.fit(model, datamodule=tg.DesignData(tiny_data, batch_size=2), **options)
        return trainer, bytes(model.generator.network.head.weight.untyped_storage())

    trainer, weight = fit()
    trainer.save_checkpoint(path := tmp_path / "last.ckpt")
    path.write_bytes(path.read_bytes().replace(weight, bytes(len(weight))))
    for opening in (tg.DesignGAN.load_from_checkpoint, lambda path: fit(ckpt_path=path)):
        with pytest.raises(InputError, match=r"last\.ckpt: the file is truncated, damaged"):
            opening(path)


@pytest.mark.parametrize("sharded", [False, True])
def test_a_damaged_part_is_made_again(tmp_path, monkeypatch, sharded):
    monkeypatch.setattr(generation, "PART_SIZE", 2)
    recipe = Recipe(width=12, height=8, train=4, validation=0, test=0, simp={"steps": 3})
    generate_shard(recipe, path := tmp_path / "set.h5", 0, 2)
    part = tmp_path / "set.h5.parts" / "000000.h5"
    with h5py.File(part) as file:
        start = file["density"].id.get_chunk_info(0).byte_offset
    content = part.read_bytes()
    part.write_bytes(content[: start + 20] + bytes(50) + content[start + 70 :])
    part.with_name("settings.json").write_bytes(bytes(100))
    generate_shard(recipe, path, 1, 2) if sharded else generate(recipe, path, progress=False)
    assert samples(path) == samples(generate(recipe, tmp_path / "whole.h5", progress=False).path)


def test_an_import_gives_an_unchecked_data_set_its_checksums(cli):
    shutil.copy(V1 / "dataset.h5", "old.h5")
    assert cli("import", "source=old.h5", "out=new.h5")[0] == 0
    assert samples("new.h5")[0] == samples("old.h5")[0] == samples(V2 / "dataset.h5")[0]
    assert tg.load_dataset("new.h5").fingerprint() == tg.load_dataset("old.h5").fingerprint()


def test_a_stored_model_file_still_meets_its_checksum():
    checked, unchecked = (read_model(v / "imputer.safetensors", "imputer") for v in (V2, V1))
    assert plain(checked) == plain(unchecked)

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import topogan as tg
from topogan.errors import InputError, TopoganError
from topogan.inference.model_file import read_description, save_model
from topogan.inference.packing import pack_convolutions
from topogan.inference.predictor import KIND, Predictor
from topogan.inference.shipped import FILES
from topogan.networks.generator import Generator


def untrained(**spec):
    """A predictor with the shipped model's encoding, and a small network."""
    torch.manual_seed(0)
    details = read_description(FILES["shipped"])
    generator = Generator(spec, len(details["channels"]))
    return Predictor(generator, details | {"architecture": generator.spec})


@pytest.mark.slow
def test_the_manuals_export_draws_what_the_predictor_draws(cli, cantilever):
    network = {"name": "unet", "width": 4, "depth": 1, "blocks": 0}
    predictor = untrained(**network, noise=2, noise_grid=3, volume_layer=True)
    save_model("shipped", KIND, predictor.generator, predictor.details)  # it goes before ours
    page = (Path(__file__).parents[2] / "docs/sharing.md").read_text()
    status, printed, warned = cli(*re.search(r"```sh\ntopogan (.*)", page)[1].split())
    assert (status, printed.splitlines()[-1], warned) == (0, "Wrote shipped.onnx", "")
    exec(re.search(r"```python\n(import onnxruntime.*?)```", page, re.DOTALL)[1], names := {})
    assert names["density"].mean() == pytest.approx(names["problem"].volume_fraction, abs=1e-4)

    session = names["session"]
    assert session.get_outputs()[0].shape == ["batch", 1, "height", "width"]
    stored = json.loads(session.get_modelmeta().custom_metadata_map["topogan"])
    assert stored["channels"] == predictor.details["channels"]
    empty = np.zeros((21, 10), dtype=bool)
    empty[5:8, 3:5] = True
    for problem in (cantilever(21, 10, empty=empty), cantilever(16, 32), cantilever(3, 4)):
        viewed, pose = predictor.view(problem)
        [densities] = session.run(None, predictor.onnx_inputs(viewed, seed=3))
        raw = predictor(problem, seed=3).raw
        np.testing.assert_allclose(pose.turn_back(densities[0, 0]), raw, atol=1e-4)

    # No element is free, so the search for the budget has a slope of 0.
    solid = predictor.onnx_inputs(viewed)
    solid["regions"][:] = 1
    assert (session.run(None, solid)[0] > 0.999).all()


def test_a_graph_that_differs_on_another_grid_is_not_written(tmp_path):
    class Branching(nn.Conv2d):
        def forward(self, x):
            return super().forward(x) + (1 if x.shape[-1] > 50 else -1)

    with pytest.raises(InputError, match=r"differ from the generator's by 0\.4"):
        untrained(network=Branching(22, 1, 1)).export_onnx(tmp_path / "m.onnx")
    assert list(tmp_path.iterdir()) == []


def test_torch_exports_a_packed_layer_as_a_plain_one():
    pack_convolutions(layer := nn.Conv2d(2, 3, 3))
    x = torch.randn(1, 2, 5, 6)
    with torch.no_grad():
        program = torch.export.export(layer, (x,))
        torch.testing.assert_close(program.module()(x), layer(x))
    assert "aten.conv2d" in str(program.graph)


def test_what_cannot_be_exported_says_why(cli, monkeypatch):
    assert "solves or reads the problems" in cli("export", "model=refiner")[2]
    assert "width is for exporting a design" in cli("export", "model=shipped", "width=3")[2]
    assert "design is missing" in cli("export")[2]
    with pytest.raises(InputError, match="several passes"):
        untrained(name="unet", width=4, sampler={"name": "euler"}).export_onnx("m.onnx")
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(TopoganError, match=r"\.\[onnx\]"):
        tg.load_predictor().export_onnx("m.onnx")

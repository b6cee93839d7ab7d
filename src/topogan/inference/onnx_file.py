"""A one-shot generator as an ONNX graph for any batch and grid, checked against onnxruntime."""

import json
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from topogan.errors import InputError, TopoganError
from topogan.extras import require_extra
from topogan.files import replacing
from topogan.networks.generator import Generator
from topogan.networks.state import set_precision, snapshot

OPSET = 18
TOLERANCE = 1e-3  # of a density
AXES = ("depth", "height", "width")
# Of each grid, 2D takes the last two sides.
TRACED = (69, 133, 203)  # above 1 through many halvings, for torch takes a 1 for a constant
CHECKED = ((1, (16, 32, 64)), (3, (11, 37, 22)))  # batches and their grids


def export_onnx(generator: Generator, details: Mapping[str, Any], path: str | Path) -> float:
    """Write the graph, and return its largest gap to torch's densities on the `CHECKED` grids."""
    _require_one_shot(generator)
    require_extra("onnx", "Export to ONNX", "onnx", "onnxscript", "onnxruntime")
    generator = snapshot(generator).cpu()
    set_precision(generator, torch.float32)
    example = _inputs_to_trace(generator)
    sides = dict(enumerate(AXES[-generator.dimensions :], start=2))
    axes = {name: {0: "batch", **(sides if x.ndim > 1 else {})} for name, x in example.items()}
    with replacing(Path(path).expanduser()) as draft, torch.no_grad():
        with _explaining_exporter():
            program: Any = torch.onnx.export(
                generator,
                tuple(example.values()),
                input_names=list(example),
                output_names=["density"],
                dynamic_shapes=tuple(axes.values()),
                opset_version=OPSET,
                dynamo=True,
                optimize=False,  # it would drop the 1e-12 that keeps a division from being 0 / 0
                verbose=False,
            )
            graph = program.model.graph
            graph.outputs[0].shape = graph.inputs[2].shape.copy()  # in place of long formulas
            for node in graph.all_nodes():  # stack traces, with the paths of this machine
                node.metadata_props.clear()
            program.model.metadata_props["topogan"] = json.dumps(dict(details))
            content = program.model_proto.SerializeToString()
            gap = _largest_gap(generator, content)
        if not gap <= TOLERANCE:
            raise InputError(
                f"the ONNX graph's densities differ from the generator's by {gap:.2g}.\n"
                "Make the network's forward branch on no size, and call no random function."
            )
        draft.write_bytes(content)
    return gap


def _require_one_shot(generator: Generator) -> None:
    reasons = {
        "solves or reads the problems as it designs": generator.asks_for("problems"),
        "samples in several passes": generator.sampler,
        "draws its own random numbers": generator.asks_for("rng"),
    }
    for reason in filter(reasons.get, reasons):
        raise InputError(
            f"this model {reason}, and only a one-shot generator exports to ONNX.\n"
            "Share its model file, or export a model such as shipped, solid or varied."
        )


def _inputs_to_trace(generator: Generator) -> dict[str, Tensor]:
    """Tracing reads only shapes, so these large tensors stay unwritten."""
    grid = TRACED[-generator.dimensions :]
    small = _random_inputs(generator, 2, CHECKED[0][1]).items()
    return {name: x.new_empty(*x.shape[:2], *grid) if x.ndim > 1 else x for name, x in small}


def _random_inputs(generator: Generator, batch: int, grid: tuple[int, ...]) -> dict[str, Tensor]:
    grid, rng = grid[-generator.dimensions :], torch.Generator().manual_seed(0)
    regions = torch.zeros(batch, 1, *grid)
    regions[..., :2, :3], regions[..., -3:, -2:] = 1, -1
    inputs = {
        "inputs": torch.rand(batch, generator.in_channels, *grid, generator=rng),
        "volume_fraction": torch.linspace(0.3, 0.5, batch),
        "regions": regions,
    }
    if generator.noise:
        inputs["noise"] = torch.cat([generator.seeded_noise(seed, grid) for seed in range(batch)])
    return inputs


def _largest_gap(generator: Generator, content: bytes) -> float:
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    gaps = []
    for batch, grid in CHECKED:
        inputs = _random_inputs(generator, batch, grid)
        [density] = session.run(None, {name: x.numpy() for name, x in inputs.items()})
        gaps.append(np.abs(density - generator(*inputs.values()).numpy()).max())
    return float(np.max(gaps))


@contextmanager
def _explaining_exporter() -> Iterator[None]:
    """Silence the exporter's notes to its developers, and shorten its errors."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    except TopoganError:
        raise
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise InputError(
            f"this network does not export to ONNX: {cause}\n"
            "Its forward must take any batch and grid, use x.shape[0] for len(x), and branch on "
            "no value. TOPOGAN_TRACEBACK=1 shows torch's report."
        ) from error
    finally:
        logging.disable(disabled)

"""Feature importance for a generator: channel permutation, and input × gradient maps."""

import numpy as np
import torch

from topogan.data.encodings import stacked
from topogan.data.store import Dataset
from topogan.errors import InputError
from topogan.evaluation.report import Report
from topogan.evaluation.scoring import judged_compliance, score_design
from topogan.inference.finishing import enlarged
from topogan.inference.predictor import Predictor
from topogan.mechanics.geometry.resampling import resize
from topogan.mechanics.problem import Problem
from topogan.plots.curves import bars
from topogan.plots.structures import Picture, draw

PROBLEMS = 64


def explain(predictor: Predictor, report: Report) -> None:
    """Add each channel's permutation importance and its input × gradient map to the report."""
    if report.objective:
        raise InputError("explain measures the error of plain compliance.\nLeave it out.")
    predictor = predictor.for_problem(report.dataset[0].problem)
    if not getattr(predictor.generator.network, "reads_inputs", True):
        raise InputError(
            f"{predictor.name} reads the problems themselves, so it has no channels to explain.\n"
            "Leave explain out, or give a one-shot model, such as model=shipped."
        )
    growth = shuffling_costs(predictor, report.dataset[:PROBLEMS])
    report.extras["error_growth_when_shuffled"] = growth
    percents = {channel: 100 * cost for channel, cost in growth.items()}
    label = "growth of the mean compliance error, percentage points"
    report.pictures["Each channel taken from another problem"] = bars(percents, label)
    problem = report.dataset[0].problem
    summed = ", summed along z" if problem.dimensions == 3 else ""
    heading = f"Input × gradient{summed}: red adds material where the design has it"
    report.pictures[heading] = _plot_attributions(predictor, predictor.view(problem)[0])


def shuffling_costs(predictor: Predictor, dataset: Dataset) -> dict[str, float]:
    """Permutation importance: the mean error's rise when a channel comes from another problem."""
    samples = [sample for sample in dataset if sample.density is not None]
    views = [predictor.view(sample.problem) for sample in samples]
    inputs = [stacked(predictor.inputs(viewed), viewed.shape) for viewed, _ in views]
    references = [judged_compliance(s.problem, np.asarray(s.density)) for s in samples]

    def error(index: int, channel: int | None) -> float:
        (viewed, pose), problem = views[index], samples[index].problem
        planes = inputs[index].copy()
        if channel is not None:
            planes[channel] = resize(inputs[index - 1][channel], viewed.shape)
        with torch.inference_mode():
            logits = predictor.run_generator([viewed], torch.from_numpy(planes)[None])[0].cpu()
        score = enlarged(pose.turn_back(logits.numpy()), problem.shape)
        return score_design(problem, score, references[index])[2]

    def mean_error(channel: int | None) -> float:
        return float(np.mean([error(index, channel) for index in range(len(samples))]))

    intact = mean_error(None)
    return {name: mean_error(i) - intact for i, name in enumerate(predictor.details["channels"])}


def attributions(predictor: Predictor, viewed: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The density, and input × gradient of the density summed over the design's material."""
    inputs = torch.from_numpy(stacked(predictor.inputs(viewed), viewed.shape))[None]
    inputs.requires_grad_()
    density = predictor.run_generator([viewed], inputs)[0].sigmoid()
    # The sum over the whole grid has no gradient, since the volume layer holds it constant.
    (gradient,) = torch.autograd.grad(density[density >= density.mean()].sum(), inputs)
    return density.detach().cpu().numpy(), (inputs * gradient)[0].detach().numpy()


def _plot_attributions(predictor: Predictor, viewed: Problem) -> Picture:
    density, maps = attributions(predictor, viewed)
    if viewed.dimensions == 3:
        maps = maps.sum(axis=1)
    columns = min(len(maps) + 1, 6)
    rows = len(maps) // columns + 1
    size = (1.9 * columns, rows * (1.7 * min(viewed.height / viewed.width, 1) + 0.4))
    figure = Picture(figsize=size, layout="constrained")
    first, *others = figure.subplots(rows, columns, squeeze=False).ravel()
    draw(first, viewed, density)
    limit = np.quantile(np.abs(maps), 0.995) + 1e-12
    for axes, name, values in zip(others, predictor.details["channels"], maps, strict=False):
        axes.imshow(values, cmap="RdBu_r", vmin=-limit, vmax=limit)
        axes.set_title(name, fontsize=9, parse_math=False)
    for axes in figure.axes:
        axes.set_axis_off()
    return figure

"""The inputs of TopologyGAN and QuickTO.

They are written for one problem in NumPy and for a batch in torch; see `mechanics/arrays.py`.
"""

from topogan.data.encodings import Channels, sum_onto_elements, uniform_plate
from topogan.mechanics.arrays import AnyProblem, namespace
from topogan.mechanics.fem.grid import elements_touching
from topogan.registry import register


@register("encoding", "classic")
def classic(problem: AnyProblem, *, logarithm: bool = True) -> Channels:
    """Encode the budget and two fields of the uniform plate; for the critic, supports and loads.

    Fields are taken relative to their mean, so that units do not matter.
    """
    xp, law, fields = namespace(problem.loads), problem.law, uniform_plate(problem).fields
    inputs = {"volume_fraction": problem.spread(problem.volume_fraction)}
    for name in (law.intensity_name, "energy"):
        relative = fields[name] / problem.mean(fields[name])
        inputs[name] = xp.log1p(relative) if logarithm else relative

    held = elements_touching(problem.batch_inside(problem.fixed), problem.dimensions)
    code = sum(2**bit * mask for bit, mask in enumerate(held))  # x, y and both get different codes
    conditions = {"supports": xp.asarray(code, dtype=float) / (2 ** len(held) - 1)}
    loads = sum_onto_elements(problem, problem.batch_inside(problem.loads))
    for component, load in zip(law.components, loads, strict=True):
        conditions[f"load_{component}"] = load
    return Channels(inputs, conditions)

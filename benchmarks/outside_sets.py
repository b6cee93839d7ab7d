"""Other people's problems, in the sets by which the refiner is judged, each with its reference.

The folder has `outside_2d.npz`, as bench_outside.py reads it, and `problems/2d` and `problems/3d`.
Those hold problem files, and in `references.json` the compliance of a long crisp SIMP run on each.
"""

import json

from bench_outside import SMALL, problems_in

import topogan as tg

SETS = ("2d", "small", "large", "3d", "heat")


def load_sets(folder):
    """Return `{set: {name: (problem, reference compliance)}}`."""
    sets = {name: {} for name in SETS}
    for kind in ("2d", "3d"):
        place = folder / "problems" / kind
        for name, reference in json.loads((place / "references.json").read_text()).items():
            problem = tg.load_problem(place / name)
            sets["heat" if problem.physics.kind == "conduction" else kind][name] = (
                problem,
                reference,
            )
    for number, (problem, reference) in enumerate(problems_in(folder / "outside_2d.npz")):
        size = "small" if problem.solid.size <= SMALL else "large"
        sets[size][f"outside {number}"] = problem, reference
    return sets

"""The picture of the shipped 3D model's designs, above SIMP's.

python docs/scripts/plot_solids.py docs/solids.png
"""

import sys
from functools import partial
from pathlib import Path

import topogan as tg
from topogan.data.recipe import Recipe
from topogan.plots.structures import save, sheet

if __name__ == "__main__":
    problems = [tg.load_problem(name) for name in ("solid_cantilever", "solid_table")]
    problems += [Recipe(suite="solid", seed=2026).draw("test", number)[0] for number in range(3)]
    simp = partial(tg.optimize, radius=1.5, steps=40, crisp=True)
    designers = {"one shot": tg.load_predictor("solid"), "crisp SIMP": simp}
    rows = [[(name, designer(p)) for p in problems] for name, designer in designers.items()]
    panels = [
        [(d.problem, d.density, f"{name}: {d.delivered_compliance:.3g}") for name, d in row]
        for row in rows
    ]
    save(sheet(panels, size=2.2), Path(sys.argv[1]))

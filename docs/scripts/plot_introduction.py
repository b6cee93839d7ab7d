"""The picture of the manual's introduction.

python docs/scripts/plot_introduction.py docs/introduction.png
"""

import sys

import topogan as tg
from topogan.plots.structures import save, sheet


def main(path):
    problem = tg.load_problem("cantilever")
    designs = {
        "SIMP, 5 steps": tg.optimize(problem, filter="sensitivity", steps=5),
        "SIMP, finished": tg.optimize(problem, filter="sensitivity", crisp=True),
        "The shipped network, one shot": tg.load_predictor("shipped")(problem),
    }
    panels = [(problem, None, f"The problem: fill {problem.volume_fraction:.0%}")]
    panels += [(problem, d.density, f"{name}: {d.compliance:.1f}") for name, d in designs.items()]
    save(sheet([panels[:2], panels[2:]], size=4), path)


if __name__ == "__main__":
    main(sys.argv[1])

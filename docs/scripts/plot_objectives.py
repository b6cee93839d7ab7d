"""The classic problems beyond plain compliance, and their designs.

python docs/scripts/plot_objectives.py docs/objectives.png
"""

import sys
from io import BytesIO

from matplotlib.image import imread

import topogan as tg
from topogan.plots.structures import Picture, save, to_png

NAMES = ("strong_bracket", "light_bracket", "inverter", "heavy_arch", "printed_beam", "bell_crank")


def main(path):
    figure = Picture(figsize=(12, 6.6), layout="constrained")
    for axes, name in zip(figure.subplots(2, 3).flat, NAMES, strict=True):
        design = tg.optimize(tg.load_problem(name), crisp=True)
        print(name, design.objective, design.density.mean(), design.figures["max_von_mises"])
        picture = tg.plot(design)
        picture.supxlabel("")
        picture.axes[0].set_title(f"{name}\n{picture.axes[0].get_title()}", fontsize=13)
        picture.set_size_inches(6, 4.9)
        axes.imshow(imread(BytesIO(to_png(picture, dpi=110))))
        axes.set_axis_off()
    save(figure, path)


if __name__ == "__main__":
    main(sys.argv[1])

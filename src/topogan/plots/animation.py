"""An optimisation as a film, a frame for each step."""

from base64 import b64encode
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from topogan.errors import InputError
from topogan.files import replacing
from topogan.mechanics.design import Design
from topogan.mechanics.optimize.simp import optimize
from topogan.mechanics.optimize.watching import check_callback
from topogan.mechanics.problem import Problem
from topogan.plots.structures import draw, headline, sheet
from topogan.registry import check_options

FRAME_MS, LAST_FRAME_MS = 100, 2000


@dataclass(frozen=True, eq=False, repr=False)
class Animation:
    """The `frames` of an optimisation, as Pillow images, and its `design`. Jupyter plays it."""

    frames: list[Image.Image]
    design: Design

    def save(self, path: str | Path) -> None:
        """Write a GIF that plays in a loop."""
        if (path := Path(path).expanduser()).suffix.lower() != ".gif":
            raise InputError(f"{path}: an animation is saved as a GIF.\nEnd the name in .gif.")
        with replacing(path) as draft:
            draft.write_bytes(self._gif)

    def __repr__(self) -> str:
        return f"Animation({len(self.frames)} frames, {self.design!r})"

    def _repr_html_(self) -> str:
        source = f"data:image/gif;base64,{b64encode(self._gif).decode()}"
        return f'<img alt="The design, step by step" src="{source}">'

    @cached_property
    def _gif(self) -> bytes:
        (first, *rest), content = self.frames, BytesIO()
        durations = [FRAME_MS] * len(rest) + [LAST_FRAME_MS]
        first.save(content, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
        return content.getvalue()


def animate(problem: Problem, steps: int = 50, **options: Any) -> Animation:
    """Run `optimize`, and draw the design after every step. The last frame is the result.

    Args:
        problem: A problem in 2D or 3D.
        steps: The most steps to take.
        **options: Those of `optimize`.

    Returns:
        An animation that plays in a notebook, and has `save("simp.gif")`.
    """
    if not isinstance(problem, Problem):
        raise InputError(f"cannot animate {problem!r:.60}.\nGive a Problem, from load_problem.")
    check_options(optimize, options, None)
    check_callback(callback := options.pop("callback", None))
    figure = sheet([[(problem, np.zeros(problem.shape), "step")]], size=6)
    canvas, (axes,), frames = FigureCanvasAgg(figure), figure.axes, []
    canvas.draw()
    figure.set_layout_engine("none")  # or the picture would jump as its title changes

    def add_frame(design: Design, title: str) -> None:
        if problem.dimensions == 3:
            axes.clear()
            axes.set_axis_off()
            draw(axes, problem, design.density)
        else:
            axes.images[0].set_data(design.density)
        axes.set_title(title, fontsize=11, parse_math=False)
        canvas.draw()
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))

    def on_step(step: int, design: Design) -> None:
        add_frame(design, f"step {step}")
        if callback is not None:
            callback(step, design)

    design = optimize(problem, steps=steps, callback=on_step, **options)
    add_frame(design, f"after {len(frames)} steps: {headline(design)}")
    return Animation(frames, design)

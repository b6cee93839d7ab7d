"""`tg.studio`, which can be imported without the widget's libraries."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from topogan.editor.session import Session
from topogan.extras import require_extra
from topogan.mechanics.problem import Problem

if TYPE_CHECKING:
    from topogan.editor.widget import Studio


def studio(problem: Problem | dict | str | Path = "cantilever", model: Any = None) -> "Studio":
    """Open an editor for a 2D problem in a notebook cell. The design follows as you draw.

    Args:
        problem: The problem to start from, or what `load_problem` takes.
        model: Your own designer, to show beside SIMP: what `load_predictor` takes, a predictor, or
            any function from a problem to a design. Give several as a list, or as a dict by name.

    Returns:
        The widget. Its `problem` and `design` are those on screen.
    """
    require_extra("studio", "the studio", "anywidget")
    from topogan.editor.widget import Studio

    return Studio(Session(problem, model))

"""Naming the pieces of a design that are not joined to the rest."""

import numpy as np
from scipy import ndimage

from topogan.mechanics.fem.figures import unit_text
from topogan.mechanics.fem.grid import elements_touching
from topogan.mechanics.postprocess.cleanup import MEMBER_THRESHOLD
from topogan.mechanics.postprocess.connectivity import label_pieces
from topogan.mechanics.problem import Problem

MAX_NAMED = 12
SPECK_DENSITY = 0.7  # an unloaded piece that is no denser is a speck of a grey member


def loose_pieces(problem: Problem, density: np.ndarray) -> list[str]:
    """List one warning if the delivered design is in several pieces, with their places and sizes.

    The part is the largest piece with a load. Any other is loose, even if it stands on a support.
    In heat conduction the base material joins them all.
    """
    labels, count = label_pieces(density >= 0.5)
    if count < 2 or not problem.physics.loads_need_material:
        return []
    at_loads = elements_touching(problem.loaded_nodes, labels.ndim)
    sizes, solid, loaded, dense = (
        np.bincount(labels[mask], minlength=count + 1)[1:]
        for mask in (labels > 0, problem.solid, at_loads, density > SPECK_DENSITY)
    )
    counted = loaded + dense > 0
    loose = [index for index in np.lexsort((-sizes, loaded == 0)) if counted[index]][1:]
    if not loose:
        return []
    boxes = ndimage.find_objects(labels)
    kinds = np.select([loaded > 0, solid > 0], ["a loaded piece", "a solid region"], "a piece")
    named = [f"{kinds[index]} of {_box_text(problem, boxes[index])}" for index in loose[:MAX_NAMED]]
    if unnamed := len(loose) - len(named):
        named.append(f"and {unnamed} more")
    with_grey, _ = label_pieces(density > MEMBER_THRESHOLD)
    if np.ptp(with_grey[np.append(False, counted)[labels]]) == 0:
        remedy = "Only grey joins them, which crisp=true makes solid"
    else:
        remedy = "Join each to the rest with a solid region"
        if (kinds[loose] == "a solid region").any():
            remedy += ", or take out the bosses and solid regions that the part does not need"
    return [
        f"The design is in {len(loose) + 1} separate pieces. Loose: {'; '.join(named)}. {remedy}."
    ]


def _box_text(problem: Problem, box: tuple[slice, ...]) -> str:
    """Format a bounding box's sides and centre in the problem's coordinates."""
    sides = (f"{(span.stop - span.start) * problem.scale.side:g}" for span in box[::-1])
    centre = [(span.start + span.stop) / 2 for span in box]
    return f"{' × '.join(sides)}{unit_text(problem)} around {problem.place_text(centre)}"

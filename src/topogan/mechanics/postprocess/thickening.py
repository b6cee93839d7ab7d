"""A minimum member width, by drawing over a design's centre lines with a round brush."""

import math

import numpy as np
from scipy import ndimage

from topogan.errors import InputError
from topogan.mechanics.fem.grid import elements_touching, nodes_touching
from topogan.mechanics.geometry.mirroring import with_images
from topogan.mechanics.postprocess import cleanup
from topogan.mechanics.postprocess.solid_regions import widen_solid_regions
from topogan.mechanics.postprocess.thinning import flip_to_count
from topogan.mechanics.problem import Problem, replace_unchecked

SPARE = 0.1  # of an element, for what the smoothing of an exported outline takes
TRIMMINGS = 4  # rounds of cutting off fins, whose material may grow new ones


class Brush:
    """A disc or a ball of elements, `width` across, on a problem's grid.

    One that is an even number across has its centre on an element's last corner.
    """

    def __init__(self, problem: Problem, size: float) -> None:
        """`size` is in the problem's unit of length."""
        self.problem, self.size, least = problem, size, size / problem.scale.side
        for self.width in (least + SPARE, least - 1e-9):
            if (count := math.ceil(self.width)) > min(problem.shape):
                continue
            self._even = count % 2 == 0
            # The ends of its longest row must belong to it. A ball needs the next rows too, or
            # the member that it draws is only that wide at four ridges.
            aside = problem.dimensions - 1 if self._even else 4 * (problem.dimensions == 3)
            ends = math.sqrt((count - 1) ** 2 + aside * (count > 1))
            # A line of corners may step diagonally, which narrows a slanting stroke.
            self._radius = max(self.width + 0.2 * self._even, ends) / 2 + 1e-9
            self._room = self.centres_within(~problem.empty)
            if self._room.any():
                return
        raise InputError(
            f"member_size is {size:g}, and so wide a member fits nowhere in the domain.\n"
            "Use less; it is in the unit of the problem's width."
        )

    def centres_within(self, mask: np.ndarray) -> np.ndarray:
        """Mark the centres at which the brush lies wholly within the mask."""
        inner = (np.s_[1:-1],) * mask.ndim
        return ~self._near(np.pad(~mask, 1, constant_values=True), -1, self._radius)[inner]

    def beyond_reach(self, mask: np.ndarray) -> np.ndarray:
        """Mark the parts of a mask that are too thin for the brush. A square's corner is not."""
        if not (centres := self.centres_within(mask)).any():
            return mask
        corner = math.sqrt(mask.ndim) * self.width / 2
        if mask.ndim == 3:  # a cube's corner lies so far out that any allowance would leave fins
            return mask & ~self._near(centres, 1, corner)
        return mask & (ndimage.distance_transform_edt(~centres) > corner + 0.5)

    def over(self, spine: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Paint along the elements of `spine`, as near to them as the brush has room."""
        if not spine.any():
            return spine
        nearest = ndimage.distance_transform_edt(
            ~self._room, return_distances=False, return_indices=True
        )
        places = np.argwhere(spine).T
        if self._even:  # of an element's corners, the one that scores best
            fit = np.where(self._room, ndimage.uniform_filter(score, 2, origin=-1), -np.inf)
            steps = np.indices([2] * spine.ndim).reshape(spine.ndim, -1, 1)
            corners = np.maximum(places[:, None] - steps, 0)
            places = corners[:, fit[*corners].argmax(axis=0), np.arange(places.shape[1])]
        centres = np.zeros_like(spine)
        centres[*nearest[:, *places]] = True
        painted = self._near(centres, 1, self._radius)
        if (cornered := spine & ~painted).any():
            painted |= ndimage.distance_transform_edt(~cornered) <= self.width / 2
        return with_images(painted & ~self.problem.empty, self.problem.mirror)

    def seated(self) -> Problem:
        """Return the problem with solid pads under its loads, and thin solid regions widened."""
        problem = self.problem
        solid = widen_solid_regions(problem, self.size / problem.scale.side)
        if problem.physics.loads_need_material:
            bare = (problem.loaded_nodes | problem.output_nodes) & ~nodes_touching(problem.solid)
            seats = elements_touching(bare, solid.ndim) & ~problem.empty
            solid = solid | self.over(seats, 1.0 * (seats | solid))
        if solid.mean() > problem.volume_fraction:
            raise InputError(
                f"member_size is {self.size:g}, and at that width the loaded places and the solid "
                f"regions alone take {solid.mean():.3g} of the grid.\n"
                "Lower member_size or raise the budget."
            )
        return replace_unchecked(problem, solid=solid)

    def _near(self, mask: np.ndarray, side: int, radius: float) -> np.ndarray:
        """Dilate by a ball about the brush's centre, or with `side` -1 by its reflection.

        It measures distances on a lattice of half elements, so a wide ball costs no more.
        """
        if not mask.any():
            return mask
        if not self._even:
            return ndimage.distance_transform_edt(~mask) <= radius
        fine = np.zeros([2 * length for length in mask.shape], dtype=bool)
        given, wanted = ((np.s_[start::2],) * mask.ndim for start in (1, 0)[::side])
        fine[given] = mask
        return ndimage.distance_transform_edt(~fine)[wanted] <= 2 * radius


def thicken(
    brush: Brush, problem: Problem, score: np.ndarray, material: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Widen thin members with material from thick ones. Returns the density and its faults."""
    anchors = cleanup.find_anchors(problem, material, score)
    depth = ndimage.distance_transform_edt(np.pad(material, 1))[(np.s_[1:-1],) * material.ndim]
    rank = depth + score / 2
    locked = anchors.copy()
    for fixed in problem.held:  # each direction apart, or a pin within a roller's edge is lost
        feet, count = ndimage.label(material & elements_touching(fixed, score.ndim))
        for place in ndimage.maximum_position(rank, feet, range(1, count + 1)):
            locked[place] = True
    order = np.argsort(rank, axis=None)
    spine = flip_to_count(material, order, locked, 0, hollow=False)
    kept = anchors | brush.over(spine & ~problem.solid, score)
    score = np.where(problem.empty, -np.inf, score)
    material = cleanup.fill_hinges(material | kept, score, problem.mirror)
    density = cleanup.fit_to_budget(problem, score, material, kept, hollow=False)
    for _ in range(TRIMMINGS):
        material = density >= 0.5
        if not (fins := with_images(brush.beyond_reach(material), problem.mirror) & ~kept).any():
            break
        score = score - fins
        material = flip_to_count(material, order, ~fins, 0, hollow=False, mirror=problem.mirror)
        density = cleanup.fit_to_budget(problem, score, material, kept, hollow=False)
    return density, cleanup.find_faults(problem, density, True)

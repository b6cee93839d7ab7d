"""The encoding for a generator that reads the problems itself."""

from topogan.data.encodings import Channels
from topogan.mechanics.arrays import AnyProblem
from topogan.registry import register


@register("encoding", "plain")
def plain(problem: AnyProblem) -> Channels:
    """Encode the budget alone, which takes no solve."""
    return Channels({"volume_fraction": problem.spread(problem.volume_fraction)})

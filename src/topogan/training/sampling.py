"""Which examples make up which batch."""

from dataclasses import dataclass, field

import numpy as np

from topogan.batched.problems import Problems
from topogan.data.examples import Examples, Key, StoredProblems, make_example
from topogan.data.recipe import Recipe
from topogan.training.batch import Batch, StepBatches, UnencodedBatch


def batches_of_one_grid(examples: Examples, rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Cut the rows, in their order, into batches whose samples share a grid."""
    _, grids = np.unique(examples.shapes[rows], axis=0, return_inverse=True)
    order = np.argsort(grids, kind="stable")
    groups = np.split(rows[order], np.flatnonzero(np.diff(grids[order])) + 1)
    return [batch for group in groups for batch in np.split(group, range(size, len(group), size))]


def stored_batch(examples: Examples, keys: list[Key]) -> Batch:
    return Batch.of([examples[key] for key in keys], StoredProblems(examples, keys))


@dataclass(kw_only=True)
class StepSampler:
    """Called with a step's number, gives its batches. Each pass through the rows is a new shuffle.

    From step `fresh_from` on, the generator gets new problems instead, without references.
    With `stack` its batches carry their problems as tensors, and with `encode_later` the new
    ones are left for the device to encode.
    """

    examples: Examples
    rows: np.ndarray
    batch_size: int
    seed: int
    n_critic: int
    accumulate: dict[str, int]
    reuse_batch: bool = False
    recipe: Recipe | None = None
    fresh_from: int | None = None
    stack: bool = False
    encode_later: bool = False
    repeat: int | None = None  # begin again after this many steps, to overfit
    rank: int = 0
    ranks: int = 1
    _epoch: tuple[int, list[np.ndarray]] | None = field(default=None, init=False)

    @property
    def steps_per_epoch(self) -> int:
        """The steps in which the generator gets as many batches as the rows make."""
        batches = len(batches_of_one_grid(self.examples, self.rows, self.batch_size))
        return -(-batches // (self.ranks * self.accumulate["generator"]))

    def __call__(self, step: int) -> StepBatches:
        for_critic, for_generator = self.accumulate.get("critic", 1), self.accumulate["generator"]
        updates = min(self.n_critic, 1) if self.reuse_batch else self.n_critic
        offset = 0 if self.reuse_batch else updates * for_critic
        per_step = max(offset + for_generator, updates * for_critic)
        first = ((step % self.repeat if self.repeat else step) * self.ranks + self.rank) * per_step

        stored = [self._stored(first + index) for index in range(updates * for_critic)]
        critic = [stored[i : i + for_critic] for i in range(0, len(stored), for_critic)]
        places = range(offset, offset + for_generator)
        if self.fresh_from is not None and step >= self.fresh_from:
            generator = [self._fresh(first + place) for place in places]
        else:
            generator = [
                stored[place] if place < len(stored) else self._stored(first + place)
                for place in places
            ]
        for batch in generator if self.stack else ():
            batch.stacked = batch.stacked or Problems.of(batch.problems)
        return StepBatches(critic * self.n_critic if self.reuse_batch else critic, generator)

    def _stored(self, number: int) -> Batch:
        epoch, place = divmod(number, len((self._epoch or self._shuffled(0))[1]))
        if self._epoch is None or self._epoch[0] != epoch:
            self._epoch = self._shuffled(epoch)
        rows = self._epoch[1][place]
        turns = np.zeros(len(rows), dtype=int)
        if self.examples.pose == "augment":
            shape = self.examples.shapes[rows[0]]
            rng = np.random.default_rng([self.seed, number, 1])
            turns = rng.integers(len(self.examples.poses), size=len(rows))
            if len(set(shape)) > 1:  # the batch must agree on whether it lies or stands
                mirrors = 2 ** len(shape)
                turns = turns % mirrors + turns[0] // mirrors * mirrors
        return stored_batch(self.examples, list(zip(rows.tolist(), turns.tolist(), strict=True)))

    def _shuffled(self, epoch: int) -> tuple[int, list[np.ndarray]]:
        rng = np.random.default_rng([self.seed, epoch, 2])
        batches = batches_of_one_grid(self.examples, rng.permutation(self.rows), self.batch_size)
        return epoch, [batches[index] for index in rng.permutation(len(batches))]

    def _fresh(self, number: int) -> Batch:
        assert self.recipe is not None
        size = self.batch_size
        first = (self.seed * 2**32 + number) * size
        drawn = [self.recipe.draw("fresh", first + index, run=size)[0] for index in range(size)]
        problems = [self.examples.pose_of(problem).turn_problem(problem) for problem in drawn]
        if self.encode_later:
            return UnencodedBatch(problems, self.examples.encoding)
        return Batch.of([make_example(self.examples.encoding, p, None) for p in problems], problems)

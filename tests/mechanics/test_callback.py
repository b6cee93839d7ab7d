import numpy as np
import pytest

import topogan as tg


@pytest.mark.parametrize(
    ("objective", "options", "coarse"),
    [
        ("compliance", {}, 0),
        ("compliance", {"crisp": True}, 0),
        ("compliance", {"coarse_steps": 3}, 3),
        ("compliance", {"levels": 3, "coarse_steps": 3, "crisp": True}, 3 + 8),
        ("compliance", {"member_size": 2, "coarse_steps": 6, "steps": 15}, 6),
        ("stress", {}, 0),
        ("stress", {"member_size": 2, "coarse_steps": 2}, 2),
    ],
)
def test_a_callback_sees_every_step_and_changes_nothing(objective, options, coarse, cantilever):
    problem, seen = cantilever(16, 28, 0.5, objective=objective), {}
    options = {"steps": 5, "tolerance": 0, **options}

    def watch(step, design):
        assert design.problem is problem
        seen[step] = design, design.compliance

    plain, watched = (
        tg.optimize(problem, **options),
        tg.optimize(problem, callback=watch, **options),
    )
    assert np.array_equal(plain.density, watched.density)
    assert (plain.history, plain.warnings) == (watched.history, watched.warnings)
    assert list(seen) == list(range(1, coarse + options["steps"] + 1))
    (last, end), (_, start) = seen[len(seen)], seen[1]
    assert last.history[coarse:] == plain.history
    assert end < start


def test_the_design_is_the_one_after_the_step(cantilever):
    seen = []
    result = tg.optimize(cantilever(), steps=3, callback=lambda _, design: seen.append(design))
    assert [design.compliance for design in seen[:2]] == pytest.approx(result.history[1:])
    assert np.array_equal(seen[-1].density, result.density)


def test_a_callback_is_never_ignored(cantilever):
    from topogan import batched

    with pytest.raises(ValueError, match="a batch takes no callback"):
        batched.optimize([cantilever()], callback=print)
    with pytest.raises(ValueError, match="callback is 3"):
        tg.optimize(cantilever(), callback=3)

import base64
import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import topogan as tg

BLOCK = {
    "width": 6,
    "height": 4,
    "depth": 3,
    "volume_fraction": 0.5,
    "supports": {"face": "left", "fix": "xyz"},
    "loads": {"face": "right", "force": [0, -1, 0]},
}


def test_an_animation_plays_and_saves(cantilever, tmp_path):
    steps = []
    film = tg.animate(cantilever(), steps=3, crisp=True, callback=lambda n, _: steps.append(n))
    assert np.array_equal(
        film.design.density, tg.optimize(cantilever(), steps=3, crisp=True).density
    )
    film.save(tmp_path / "simp.gif")
    with Image.open(tmp_path / "simp.gif") as gif:
        assert (gif.n_frames, steps) == (4, [1, 2, 3])
    first, last = (np.asarray(film.frames[index])[50:] for index in (0, -1))  # below the title
    assert (first == 0).all(axis=2).mean() < 0.01 < 0.1 < (last == 0).all(axis=2).mean()
    (shown,) = re.findall(r'src="data:image/gif;base64,(.*?)"', film._repr_html_())
    assert base64.b64decode(shown) == (tmp_path / "simp.gif").read_bytes()
    with pytest.raises(ValueError, match="saved as a GIF"):
        film.save(tmp_path / "simp.mp4")
    with pytest.raises(ValueError, match="crisp"):
        tg.animate(cantilever(), crips=True)


def test_an_animation_in_3d():
    first, second, _ = tg.animate(tg.load_problem(BLOCK), steps=2).frames
    assert (np.asarray(first)[50:] != np.asarray(second)[50:]).any()


@pytest.mark.parametrize("solid", [False, True])
def test_plots_go_on_the_given_axes(solid, cantilever):
    design = tg.optimize(tg.load_problem(BLOCK) if solid else cantilever(), steps=2)
    figure = Figure()
    *places, untouched = figure.subfigures(1, 2)[0].subplots(4)
    subjects = design.problem, design, tg.solve(design.problem, design.density)
    for subject, axes in zip(subjects, places, strict=True):
        assert tg.plot(subject, ax=axes) is figure
        assert axes.images
    assert places[1].get_title().startswith(f"compliance {design.compliance:.5g}")
    assert solid or np.array_equal(places[1].images[0].get_array(), design.density)
    assert (len(figure.axes), figure.axes[-1].get_ylabel()) == (5, "von mises")
    assert not untouched.has_data()


def test_a_slice_of_a_data_set(tiny_data):
    places = Figure().subplots(2, 2)
    for figure in (tg.plot(tiny_data[2:6]), tg.plot(tiny_data[2:6], ax=places)):
        for index, (axes, sample) in enumerate(zip(figure.axes, tiny_data[2:6], strict=True)):
            assert np.array_equal(axes.images[0].get_array(), sample.density)
            assert axes.get_title().startswith(f"[{index}] {sample.family}")
    assert len(tg.plot(tiny_data[0]).axes) == 1
    for subject, ax, fault in (
        (tiny_data[:3], places, "4 axes, but there are 3"),
        (tiny_data[0], Figure().add_subplot(projection="3d"), "plain axes"),
        (tiny_data[:0], None, "cannot plot"),
        (tiny_data.select([0] * 101), None, r"dataset\[:8\]"),
    ):
        with pytest.raises(ValueError, match=fault):
            tg.plot(subject, ax=ax)

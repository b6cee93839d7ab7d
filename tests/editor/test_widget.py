"""Drives the widget in a real JupyterLab."""

import json
import os
import subprocess
import sys
import time

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

import topogan as tg

pytestmark = pytest.mark.slow
OPTIONS = (
    "--no-browser --allow-root --ip=127.0.0.1 --port=0 --expose-app-in-browser "
    "--LabApp.news_url=None --LabApp.extension_manager=readonly "
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
)


@pytest.fixture
def lab(tmp_path):
    """The address of `studio.ipynb` in a JupyterLab that has no user's settings."""
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(folders, str(tmp_path / "jupyter"))
    command = [sys.executable, "-m", "jupyterlab", *OPTIONS.split()]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            while not list(tmp_path.glob("jupyter/jpserver-*.html")):
                assert server.poll() is None
                time.sleep(0.1)
            found = json.loads(next(tmp_path.glob("jupyter/jpserver-*.json")).read_text())
            yield f"{found['url']}lab/tree/studio.ipynb?token={found['token']}"
        finally:
            server.terminate()


def test_the_widget_and_the_kernel_agree(screen, lab, beam, tmp_path):
    cells = (
        f"import numpy as np, topogan as tg\neditor = tg.studio({beam})\neditor",
        "np.save('design.npy', editor.design.density)\n"
        "tg.save_problem(editor.problem, 'drawn.yaml')\neditor.problem = 'heat_sink'",
    )
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "studio.ipynb")
    page = screen.page
    page.set_viewport_size({"width": 1500, "height": 1000})

    def run_cell(index):
        expect(page.get_by_text("| Idle")).to_be_visible()
        page.locator(".jp-Cell .cm-content").nth(index).click()
        page.keyboard.press("Control+Enter")

    page.goto(lab)
    run_cell(0)
    screen.wait()
    screen.drag((40, 4), (31, 16))
    page.keyboard.press("ArrowUp")  # which JupyterLab must not take for itself
    screen.field("Designer").select_option("One-shot model")
    moved = tg.load_problem(beam | {"loads": [{"x": 31, "y": 17, "force": [0, -1]}]})
    expected = tg.load_predictor()(moved).density
    assert np.array_equal(screen.design(), expected >= 0.5)

    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    page.reload()
    assert np.array_equal(screen.design(), expected >= 0.5)
    run_cell(1)
    expect(screen.field("Source 2 heat")).to_have_value("0.7")
    assert tg.load_problem(tmp_path / "drawn.yaml") == moved
    assert np.array_equal(np.load(tmp_path / "design.npy"), expected)

"""Drag a load in the studio's page, in Chromium, and time what appears on screen.

python benchmarks/bench_studio.py [DESIGNER ...]

The server, the browser and this script share the machine's cores. The pointer never returns to a
node, so no design comes from the cache.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import topogan as tg

WIDTH, HEIGHT, DRAGS, MOVES = 128, 64, 12, 60
PROBLEM = {
    "width": WIDTH,
    "height": HEIGHT,
    "volume_fraction": 0.4,
    "supports": [{"edge": "left", "fix": "xy"}],
    "loads": [{"x": WIDTH, "y": 2, "force": [0, -1]}],
}
# Notes when the pointer last moved, when each new design was drawn, and when the final one was.
WATCH = """() => {
    const panel = document.querySelector(".tg-panel");
    let shown;
    addEventListener("pointermove", () => { times.moved = performance.now(); }, true);
    new MutationObserver((changes) => {
        const path = panel.querySelector(".tg-material")?.getAttribute("d");
        if (path !== shown) times.designs.push(performance.now());
        shown = path;
        if (changes.some((change) => change.attributeName === "data-state"))
            times[panel.dataset.state] = performance.now();
    }).observe(panel, { attributes: true, subtree: true, childList: true });
}"""
PIXEL = """(grid, [x, y]) =>
    new DOMPoint(x, grid.height.baseVal.value - y).matrixTransform(grid.getScreenCTM()).toJSON()"""


@contextmanager
def studio_page(problem, **options):
    """Start `topogan studio`, and yield its page once that shows the first design."""
    command = [sys.executable, "-m", "topogan", "studio", "port=0", "browser=false"]
    program = os.environ.get("TOPOGAN_CHROMIUM") or shutil.which("chromium")
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        tg.save_problem(problem, Path(folder, "problem.yaml"))
        started = {"cwd": folder, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*command, "problem=problem.yaml"], **started) as server:
            try:
                page = playwright.chromium.launch(executable_path=program).new_page(**options)
                page.goto(next(word for word in server.stdout.readline().split() if "://" in word))
                wait_for_rest(page)
                yield page
            finally:
                server.terminate()


def wait_for_rest(page):
    page.evaluate("() => new Promise(requestAnimationFrame)")
    page.wait_for_selector(".tg-panels:not(:has(.tg-panel:not([data-state=final])))")


def pixel(page, x, y):
    point = page.locator(".tg-grid").first.evaluate(PIXEL, [x, y])
    return point["x"], point["y"]


def drag(page, x):
    """Drag the load up a column. Returns designs a second, and the seconds to the final one."""
    for axis, value in ("x", x), ("y", 2):
        page.get_by_label(f"Load 1 {axis}", exact=True).fill(str(value))
        page.keyboard.press("Enter")
    wait_for_rest(page)
    first, *path = [pixel(page, x, 2 + step) for step in range(MOVES + 1)]
    page.mouse.move(*first)
    page.mouse.down()
    began, start = page.evaluate("times = {designs: []}; performance.now()"), time.perf_counter()
    for step, point in enumerate(path):
        time.sleep(max(start + step / 40 - time.perf_counter(), 0))  # 40 nodes a second
        page.mouse.move(*point)
    time.sleep(0.5)
    wait_for_rest(page)
    times = page.evaluate("times")
    page.mouse.up()
    designs = sum(moment <= times["moved"] for moment in times["designs"])
    return 1000 * designs / (times["moved"] - began), (times["final"] - times["moved"]) / 1000


def main(designers):
    with studio_page(tg.load_problem(PROBLEM), viewport={"width": 1366, "height": 768}) as page:
        page.evaluate("times = {designs: []}")
        page.evaluate(WATCH)
        for designer in designers:
            page.get_by_label("Designer").select_option(designer)
            rates, waits = zip(*(drag(page, WIDTH - 6 * n) for n in range(DRAGS)), strict=True)
            print(
                f"{designer}: {median(rates):.1f} designs a second (worst {min(rates):.1f}); the "
                f"final one {median(waits):.2f} s after the last move (worst {max(waits):.2f})"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["Automatic", "Refiner", "SIMP"])

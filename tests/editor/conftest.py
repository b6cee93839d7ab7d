import os
import shutil
from contextlib import ExitStack
from io import BytesIO
from threading import Thread

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from topogan.editor.server import build_server, listen
from topogan.editor.session import Session

expect.set_options(timeout=60_000)


class Screen:
    """The studio as a user sees it. Places count nodes from the bottom left."""

    def __init__(self, page):
        self.page = page

    def panel(self, index=0):
        return self.page.locator(".tg-panel").nth(index)

    def redrawn(self):
        """Unlike a person, a test could act again before the next frame."""
        self.page.evaluate("() => new Promise(requestAnimationFrame)")

    def wait(self, state="final", index=0):
        self.redrawn()
        expect(self.panel(index)).to_have_attribute("data-state", state)

    def design(self, index=0):
        """Read the material off a screenshot, at the elements' centres."""
        self.wait(index=index)
        grid = self.panel(index).locator(".tg-grid")
        hidden = ".tg-marks, .tg-kept, .tg-outline, .tg-elements > path { visibility: hidden }"
        picture = Image.open(BytesIO(grid.screenshot(style=hidden, animations="disabled")))
        size = [int(grid.get_attribute(side)) for side in ("width", "height")]
        return np.array(picture.convert("L").resize(size, Image.Resampling.NEAREST)) < 128

    def pixel(self, x, y):
        self.redrawn()
        script = """(grid, [x, y]) => {
            const at = new DOMPoint(x, grid.height.baseVal.value - y);
            return at.matrixTransform(grid.getScreenCTM()).toJSON();
        }"""
        point = self.panel().locator(".tg-grid").evaluate(script, [x, y])
        return point["x"], point["y"]

    def drag(self, start, end, release=True):
        self.page.mouse.move(*self.pixel(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.pixel(*end), steps=4)
        if release:
            self.page.mouse.up()

    def press(self, name):
        self.page.locator(".tg-studio").get_by_role("button", name=name, exact=True).click()

    def field(self, name):
        self.redrawn()
        return self.page.get_by_label(name, exact=True)

    def type(self, name, text):
        self.field(name).fill(text)
        self.field(name).press("Enter")


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("TOPOGAN_CHROMIUM") or shutil.which("chromium")
    if not program:
        refuse = pytest.fail if os.environ.get("TOPOGAN_REQUIRE_CHROMIUM") else pytest.skip
        refuse("chromium is not on PATH; TOPOGAN_CHROMIUM names another")
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[only_loopback])


@pytest.fixture
def screen(browser):
    """A new tab. The test fails if a script in it does."""
    context = browser.new_context(viewport={"width": 1366, "height": 860}, has_touch=True)
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield Screen(page)
    context.close()
    assert not errors


@pytest.fixture
def serve():
    """Serves a `Session` of these arguments on loopback, and returns its address."""
    with ExitStack() as stack:

        def start(*arguments):
            server, listener = build_server(Session(*arguments)), stack.enter_context(listen(0))
            thread = Thread(target=server.run, args=[[listener]], daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return "http://{}:{}".format(*listener.getsockname())

        yield start


@pytest.fixture(scope="session")
def beam():
    return {
        "width": 40,
        "height": 20,
        "volume_fraction": 0.4,
        "supports": [{"edge": "left", "fix": "xy"}],
        "loads": [{"x": 40, "y": 4, "force": [0, -1]}],
    }

"""A recording of the studio in Chromium, at its real speed.

python docs/scripts/record_studio.py docs/studio.gif
"""

import base64
import sys
import time
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

import topogan as tg

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
from bench_studio import pixel, studio_page, wait_for_rest

FRAME = 0.1  # seconds
# A headless browser draws no pointer.
POINTER = """() => {
    const dot = document.body.appendChild(document.createElement("div"));
    dot.style.cssText = `position: fixed; width: 14px; height: 14px; margin: -7px; top: -20px;
        border: 2px solid white; border-radius: 50%; background: #777; pointer-events: none`;
    addEventListener("pointermove", ({ x, y }) =>
        Object.assign(dot.style, { left: `${x}px`, top: `${y}px` }));
}"""


def perform(page):
    def rest(seconds):
        wait_for_rest(page)
        page.wait_for_timeout(1000 * seconds)

    def drag(places, seconds):
        corners = [pixel(page, *place) for place in places]
        page.mouse.move(*corners[0])
        page.mouse.down()
        for along in np.linspace(0, len(corners) - 1, round(seconds / 0.05)):
            page.mouse.move(
                *(np.interp(along, range(len(corners)), c) for c in np.transpose(corners))
            )
            page.wait_for_timeout(30)
        page.mouse.up()

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    rest(0.8)
    drag([(96, 24), (96, 48), (68, 48), (96, 0)], 3.5)
    rest(0.8)
    press("Empty")
    drag([(36, 28), (56, 28), (56, 23), (36, 23)], 1.2)
    rest(0.8)
    press("Stress")
    rest(1.2)
    press("Compare")
    rest(2)


def main(path):
    frames = []
    with studio_page(
        tg.load_problem("cantilever"), viewport={"width": 1080, "height": 580}
    ) as page:
        page.evaluate(POINTER)
        browser = page.context.new_cdp_session(page)

        def keep(frame):
            frames.append((frame["metadata"]["timestamp"], frame["data"]))
            browser.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})

        browser.on("Page.screencastFrame", keep)
        browser.send("Page.startScreencast", {"format": "png"})
        perform(page)
        ended = time.time()
        browser.send("Page.stopScreencast")
    times = [moment for moment, _ in frames]
    shown = np.searchsorted(times, np.arange(times[0], ended, FRAME), "right") - 1
    pictures = [Image.open(BytesIO(base64.b64decode(frames[i][1]))).convert("RGB") for i in shown]
    first, *rest = (picture.quantize(255) for picture in pictures)
    first.save(path, save_all=True, append_images=rest, duration=1000 * FRAME, loop=0)


if __name__ == "__main__":
    main(sys.argv[1])

"""Drives the page in Chromium, and compares what is on screen with the library's designs."""

import json
from threading import Event

import numpy as np
import pytest
from playwright.sync_api import expect

import topogan as tg

pytestmark = pytest.mark.slow


def saved_problem(screen, folder):
    with screen.page.expect_download() as download:
        screen.press("Save problem")
    download.value.save_as(folder / "problem.yaml")
    return tg.load_problem(folder / "problem.yaml")


def test_the_design_follows_a_drag_and_survives_a_reload(screen, serve, beam):
    address, requested = serve(beam), []
    screen.page.on("request", lambda request: requested.append(request.url))
    screen.page.goto(address)
    one_shot, refiner = tg.load_predictor(), tg.load_predictor("refiner")

    def expected(document):
        problem = tg.load_problem(document)
        return min(one_shot(problem), refiner(problem, solves=4), key=lambda d: d.objective)

    assert np.array_equal(screen.design(), expected(beam).density >= 0.5)
    moved = beam | {"loads": [{"x": 31, "y": 17, "force": [0, -1]}]}
    screen.drag((40, 4), (31, 17), release=False)
    assert np.array_equal(screen.design(), expected(moved).density >= 0.5)
    screen.page.mouse.up()
    screen.press("Compare")
    stages = [
        tg.optimize(tg.load_problem(moved), crisp=True, levels="auto", steps=n) for n in (2, 20)
    ]
    simp = min(stages, key=lambda design: design.objective)
    screen.page.reload()
    assert np.array_equal(screen.design(1), simp.density >= 0.5)
    expect(screen.panel(1).locator(".tg-value").first).to_contain_text(f"{simp.objective:.5g}")
    assert all(url.startswith(address) for url in requested)


def test_drawing_by_mouse_touch_and_keyboard(screen, serve, beam, tmp_path):
    page = screen.page
    page.goto(serve(beam))
    screen.wait()
    screen.press("Support")
    screen.drag((10, 0), (16, 1))
    screen.field("Support 2 holds").select_option("y")
    screen.drag((16, 0), (18, 0))  # by the handle at its end
    screen.press("Load")
    page.touchscreen.tap(*screen.pixel(20, 20))
    screen.type("Load 2 force x", "0.5")
    screen.type("Load 2 case", "wind")
    touch = page.context.new_cdp_session(page)
    for kind, places in ("Start", [(40, 4)]), ("Move", [(38, 8)]), ("End", []):
        points = [dict(zip("xy", screen.pixel(*place), strict=True)) for place in places]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.get_by_role("button", name="load 2, at").focus()
    for key in ("Shift+ArrowRight", "ArrowLeft", "ArrowDown", "Control+z"):
        page.keyboard.press(key)
    screen.press("Empty")
    screen.type("Brush", "4")
    screen.drag((10, 10), (20, 10))
    screen.press("Solid")
    screen.drag((22, 10), (22, 10))
    screen.press("Erase")
    screen.drag((8, 10), (8, 10))
    screen.type("Budget", "35%")
    drawn = beam | {
        "volume_fraction": 0.35,
        "supports": [*beam["supports"], {"x": [10, 18], "y": 0, "fix": "y"}],
        "loads": [
            {"x": 38, "y": 8, "force": [0, -1]},
            {"x": 29, "y": 20, "force": [0.5, -1], "case": "wind"},
        ],
        "empty": [{"x": [10, 20], "y": [8, 12]}],
        "solid": [{"x": [20, 24], "y": [8, 12]}],
    }
    problem = tg.load_problem(drawn)
    assert saved_problem(screen, tmp_path) == problem
    screen.field("Designer").select_option("Refiner")
    stages = [tg.load_predictor("refiner")(problem, solves=solves) for solves in (4, 1)]
    refined = min(stages, key=lambda design: design.objective)
    assert np.array_equal(screen.design(), refined.density >= 0.5)

    screen.type("Width", "80")
    expect(screen.field("Support 2 x")).to_have_value("20 to 36")
    page.keyboard.press("Control+z")
    screen.field("Load 1 x").fill("1,5")
    assert saved_problem(screen, tmp_path) == problem
    expect(page.get_by_role("alert")).to_contain_text("Load 1 x is “1,5”")
    screen.press("Redo")
    expect(screen.field("Width")).to_have_value("80")
    screen.press("Delete load 2")
    expect(screen.field("Load 2 x")).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(screen.field("Load 2 x")).to_have_value("58")


def test_an_unsolvable_drawing_is_explained_and_kept(screen, serve, beam, tmp_path):
    screen.page.goto(serve(beam))
    screen.wait()
    screen.page.mouse.click(*screen.pixel(0, 10))
    screen.page.keyboard.press("Delete")
    screen.wait("error")
    screen.page.reload()
    expect(screen.page.get_by_role("alert")).to_contain_text("free to slide")
    expect(screen.page.locator(".tg-material")).to_have_count(0)
    expect(screen.field("Load 1 y")).to_have_value("4")
    screen.press("Add support")
    screen.type("Support 1 x", "0 to 12")
    assert screen.design().mean() == pytest.approx(0.4, abs=0.01)
    screen.page.route("**/api", lambda route: route.abort())
    screen.type("Budget", "30")
    expect(screen.page.get_by_role("alert")).to_contain_text("the server does not answer")
    assert saved_problem(screen, tmp_path).volume_fraction == 0.3


def test_a_slow_designer_skips_stale_problems_and_its_old_design_is_marked(screen, serve, beam):
    asked, may_answer = [], Event()

    def slow(problem):
        asked.append(np.argwhere(problem.loaded_nodes)[0].tolist())
        may_answer.wait(60)
        return tg.Design(problem, np.ones(problem.shape), warnings=("It is all solid.",))

    may_answer.set()
    screen.page.goto(serve(beam, slow))
    screen.wait(index=1)
    expect(screen.panel().locator(".tg-warning")).to_have_text("It is all solid.")
    may_answer.clear()
    screen.drag((40, 4), (40, 20))
    screen.wait("stale")
    expect(screen.panel().locator(".tg-value").first).to_have_text("–")
    expect(screen.panel().locator(".tg-design")).to_have_css("opacity", "0.55")
    may_answer.set()
    screen.wait()
    assert asked == [[16, 40], [12, 40], [0, 40]]


def test_files_keep_what_cannot_be_edited(screen, serve, beam, tmp_path):
    page, markup = screen.page, "<img src=x onerror=alert(1)>"
    page.goto(serve(beam))
    part = beam | {
        "holes": [{"x": 20, "y": 10, "diameter": 6, "boss": 10, "force": [1, 0], "case": markup}],
        "mirror": ["y"],
    }

    def upload(name, document):
        file = {"name": name, "mimeType": "text/plain", "buffer": json.dumps(document).encode()}
        page.locator("input[type=file]").set_input_files(file)

    upload(f"{markup}.json", part | {"depth": 4})
    expect(page.get_by_role("alert")).to_contain_text(f"{markup}.json: this problem is 3D")
    upload("part.json", part)
    expect(page.locator(".tg-kept-parts")).to_contain_text(
        f"boss: 10, force: [1, 0], case: {markup}"
    )
    screen.type("Budget", "45")
    assert saved_problem(screen, tmp_path) == tg.load_problem(part | {"volume_fraction": 0.45})
    screen.press("Stress")
    screen.press("Deflection")
    expect(page.locator(".tg-legend")).to_contain_text("von Mises stress: 0")
    expect(page.locator(".tg-legend")).to_contain_text("deflected ×")
    expect(page.locator("img")).to_have_count(0)
    screen.wait()
    with page.expect_download() as download:
        screen.field("Export part").select_option("dxf")
    assert download.value.path().read_text().count("\nCIRCLE\n") == 1
    screen.field("Classics").select_option("heat_sink")
    expect(screen.field("Source 2 heat")).to_have_value("0.7")
    assert saved_problem(screen, tmp_path) == tg.load_problem("heat_sink")

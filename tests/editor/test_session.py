"""The studio's Python side, without a browser."""

import base64
import json
from dataclasses import replace

import httpx
import numpy as np
import pytest
from PIL import Image

import topogan as tg
from topogan.editor.documents import document_of, flat_classics, problem_of
from topogan.editor.server import MAX_REQUEST, listen
from topogan.editor.session import Session
from topogan.errors import InputError


def array(text, dtype, *shape):
    return np.frombuffer(base64.b64decode(text), dtype).reshape(shape)


def upload(session, text):
    content = base64.b64encode(text.encode("utf-16")).decode()
    return session.answer({"kind": "open", "name": "mine.yaml", "content": content})


def ask(session, designer, **request):
    request = {"kind": "design", "document": session.document, "designer": designer} | request
    return session.answer(request)


@pytest.mark.parametrize("name", flat_classics())
def test_a_classic_survives_the_trip_to_the_front_end(name):
    assert problem_of(json.loads(json.dumps(document_of(name)))) == tg.load_problem(name)


def test_a_file_as_people_type_it_gets_one_spelling(beam):
    typed = """Width: 20\nheight: 8\norigin: [-5, 1]\nelement_size: 0.5\nvolume_fraction: 40%
supports: {edge: Left, fix: [Y, x]}\nloads: {edge: top, x: [5, 15], force: [0, -2], profile: [0, 1]}
empty: {x: [0, 2], y: [4, 6]}\nholes:"""
    document = upload(Session(beam), typed)["document"]
    assert document["supports"] == [{"x": -5, "y": [1, 9], "fix": "xy"}]
    assert document["loads"] == [{"x": [5, 15], "y": 9, "force": [0, -2], "profile": [0, 1]}]
    assert (document["volume_fraction"], document["empty"]) == (0.4, [{"x": [0, 2], "y": [4, 6]}])


def test_a_picture_opens_from_python_and_never_from_a_request(beam, tmp_path):
    picture = np.zeros((20, 40), np.uint8)
    picture[:6, 25:] = 255
    Image.fromarray(picture).save(tmp_path / "part.png")
    document = beam | {"domain": [{"picture": str(tmp_path / "part.png")}]}
    session = Session(document)
    assert problem_of(session.document) == tg.load_problem(document)
    assert problem_of(session.document).empty.sum() == 90
    for reply in upload(session, json.dumps(document)), ask(session, "SIMP", document=document):
        assert "picture names the file" in reply["error"]
    (tmp_path / "mine.json").write_text(json.dumps(beam))
    reply = session.answer({"kind": "open", "name": str(tmp_path / "mine.json")})
    assert "unknown classic problem" in reply["error"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"width": 1000, "height": 500}, "1000 × 500 is over the studio's limit"),
        ({"depth": 4}, "is 3D"),
        ({"supports": [], "colour": "red"}, "unknown key 'colour'"),
        ({"loads": [{"x": 9, "y": 9, "force": "down"}]}, "force is 'down'"),
        ({"loads": [{"x": 9, "y": 9, "force": [0, 1], "case": "a" * 2**19}] * 2}, "1 MiB"),
    ],
)
def test_what_it_cannot_take_is_refused_by_name(beam, change, cause):
    error = upload(Session(beam), json.dumps(beam | change))["error"]
    assert error.startswith("mine.yaml: ")
    assert cause in error


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"supports": []}, "free to slide"),
        ({"loads": [{"x": 50, "y": 9, "force": [0, 1]}]}, "off the grid"),
        ({"solid": [{"x": [0, 40], "y": [0, 15]}]}, "the solid regions alone"),
        ({"loads": [{"x": 9, "y": 9, "force": [0, 1], "case": f"c{n}"} for n in range(33)]}, "33"),
    ],
)
def test_an_unfinished_drawing_is_saved_and_opens_again(beam, change, cause):
    session = Session(beam)
    draft = session.document | change
    text = session.answer({"kind": "save", "document": draft})["text"]
    assert upload(session, text)["document"] == draft
    assert cause in ask(session, "SIMP", document=draft)["error"]


def test_a_design_is_judged_on_the_drawn_problem_and_its_exact_shapes(beam):
    saved = tg.optimize(tg.load_problem(beam), steps=3, crisp=True)
    session = Session(beam | {"loads": [{"x": 40, "y": 4, "force": [0, -2]}]}, lambda _: saved)
    assert ask(session, "<lambda>")["design"]["value"] == pytest.approx(4 * saved.objective)
    for diameter in (6, 6.01):  # which cover the same elements
        document = beam | {"holes": [{"x": 20, "y": 10, "diameter": diameter}]}
        [hole] = session.final_design(document, "SIMP").problem.drawing.empty
        assert hole.radius == diameter / 2


def test_fields_are_those_of_the_delivered_design(beam):
    loads = [*beam["loads"], {"x": 30, "y": 20, "force": [2, 0], "case": "wind"}]
    session = Session(beam | {"loads": loads, "element_size": 2})
    reply, problem = ask(session, "SIMP", stage=1, fields=1), problem_of(session.document)
    stages = (tg.optimize(problem, crisp=True, levels="auto", steps=steps) for steps in (2, 20))
    design = min(stages, key=lambda design: design.objective)
    solution = tg.solve(problem, design.density >= 0.5)
    assert (reply["final"], reply["design"]["value"]) == (True, design.delivered_compliance)
    assert np.allclose(
        array(reply["fields"]["stress"], "<f4", 10, 20), solution.fields["von_mises"]
    )
    moved = array(reply["fields"]["displacement"], "<f4", 2, 11, 21)
    assert np.allclose(2 * moved, solution.state[1])


def test_a_later_stage_never_shows_a_worse_design(beam):
    session = Session(beam)
    for name in ("Automatic", "One-shot model", "One-shot model, polished", "Refiner", "SIMP"):
        quick, final = (ask(session, name, stage=stage) for stage in (0, 1))
        assert (quick["final"], final["final"]) == (False, True)
        assert final["design"]["value"] <= quick["design"]["value"]


def test_a_model_that_refuses_or_fails_is_explained_and_the_problem_is_still_drawn(caplog):
    def broken(problem):
        raise KeyError("energy")

    session = Session("inverter", [broken, lambda problem: problem.solid])
    assert ask(session, "broken")["error"] == "KeyError: 'energy'"
    assert "in broken" in caplog.text
    assert "Return tg.Design" in ask(session, "<lambda>")["error"]
    reply = ask(session, "One-shot model")
    assert "learned to minimise compliance" in reply["error"]
    assert array(reply["problem"]["nodes"], "u1", 41, 81)[0, -1] == 1 + 4 + 8  # all but a load
    assert ask(session, "Automatic")["design"]["value"] < -0.5


def test_the_editor_has_the_ordinary_objects_and_a_picture(beam):
    editor = tg.studio(beam, model="varied")
    problem = tg.load_problem(beam)
    assert editor.problem == problem
    assert np.array_equal(editor.design.density, tg.load_predictor("varied")(problem).density)
    assert list(editor.designs) == ["the varied model", "SIMP"]
    raw = editor.design.raw
    editor.drawing = editor.drawing | {"designers": ["the varied model, raw"]}
    assert np.array_equal(editor.design.density, raw)
    editor.drawing = editor.drawing | {"designers": ["the varied model"]}
    editor.problem = replace(problem, volume_fraction=0.25)
    assert editor.design.density.mean() == pytest.approx(0.25, abs=0.01)
    assert editor._repr_mimebundle_()[0]["image/png"].startswith(b"\x89PNG")
    with pytest.raises(InputError, match="solid_table: this problem is 3D"):
        editor.problem = "solid_table"
    with pytest.raises(InputError, match="designs in 3D"):
        tg.studio(model="solid")


def test_the_server_answers_only_its_own_page(beam, serve):
    address, start = serve(beam), {"kind": "start"}
    assert address.startswith("http://127.0.0.1:")
    with httpx.Client(base_url=address, trust_env=False) as client:

        def status(**request):
            return client.post("/api", **request).status_code

        assert status(json=start, headers={"Origin": address}) == 200
        assert status(json=start, headers={"Origin": "http://127.0.0.1:1"}) == 403
        assert status(json=start, headers={"Origin": "null"}) == 403
        assert status(json=start, headers={"Host": "other.invalid"}) == 400
        assert status(content=json.dumps(start), headers={"Content-Type": "text/plain"}) == 400
        assert status(json=[start]) == 400
        assert status(json=start | {"padding": " " * MAX_REQUEST}) == 413
        assert "default-src 'self'" in client.get("/").headers["Content-Security-Policy"]
        assert client.get("/%2e%2e/server.py").status_code == 404


def test_the_command_explains_a_bad_start(cli):
    with listen(0) as taken:
        port = taken.getsockname()[1]
        status, _, error = cli("studio", f"port={port}")
    assert (status, error.splitlines()[0]) == (
        1,
        f"Error: port {port} cannot be used (Address already in use).",
    )
    assert "solid_table: this problem is 3D" in cli("studio", "port=0", "problem=solid_table")[2]
    assert "nowhere" in cli("studio", "port=0", "model=[varied,nowhere]")[2]

"""Problems as the front end holds them: a problem file's content, in one spelling."""

import base64
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from topogan.editor.drafts import with_stand_ins
from topogan.errors import InputError, naming
from topogan.formats.problems.places import SIDES
from topogan.formats.problems.problem_file import (
    CLASSICS,
    load_problem,
    problem_from_dict,
    problem_path,
    read_problem_document,
)
from topogan.formats.problems.problem_writer import problem_to_dict
from topogan.formats.problems.supports_and_loads import section_names, words_of
from topogan.formats.problems.typed_documents import as_document
from topogan.formats.problems.typed_shapes import FIGURES
from topogan.formats.problems.typed_values import as_letters, as_list, as_share
from topogan.formats.typed_text import MAX_BYTES
from topogan.mechanics.fem.figures import real_size
from topogan.mechanics.problem import Problem

MAX_ELEMENTS, MAX_LOAD_CASES = 256 * 256, 32


def problem_of(document: Any) -> Problem:
    """Build the problem of a document from the front end, which may name no file."""
    problem = problem_from_dict(document, None, _check_grid)
    if (count := len(problem.loads)) > MAX_LOAD_CASES:
        raise InputError(
            f"{count} load cases are over the studio's limit of {MAX_LOAD_CASES}.\n"
            "Use fewer, or use topogan optimize."
        )
    return problem


def document_of(source: Problem | dict | str | Path) -> dict:
    """Return the document of a problem or a design, or of what `load_problem` takes."""
    source = getattr(source, "problem", source)
    # If this fails, either `load_problem` says why, or it reads a picture that the file names.
    with suppress(InputError):
        if isinstance(source, str | Path):
            return _opened(read_problem_document(problem_path(source)))
        if isinstance(source, Mapping):
            return _opened(as_document(source))
    problem = source if isinstance(source, Problem) else load_problem(source)
    with naming(source if isinstance(source, str | Path) else "problem"):
        _check_grid(problem.shape)
        return _opened(problem_to_dict(problem))


def uploaded_document(name: str, content: str) -> dict:
    """Return the document of a file that the browser has read, from its bytes in base64."""
    with naming(name), TemporaryDirectory() as folder:
        (path := Path(folder, "problem.yaml")).write_bytes(base64.b64decode(content))
        return _opened(read_problem_document(path))


def flat_classics() -> list[str]:
    """List the classic problems in 2D."""
    return [name for name, path in CLASSICS.items() if "depth" not in read_problem_document(path)]


def _check_grid(shape: tuple[int, ...]) -> None:
    if len(shape) == 3:
        raise InputError("this problem is 3D, and the studio is for 2D.\nUse topogan optimize.")
    if shape[0] * shape[1] > MAX_ELEMENTS:
        raise InputError(
            f"the grid of {shape[1]} × {shape[0]} is over the studio's limit of {MAX_ELEMENTS:,} "
            "elements.\nMake it smaller, or use topogan optimize."
        )


def _opened(typed: Any) -> dict:
    """Respell a document, so that the front end meets each thing in one form."""
    try:
        problem = problem_of(typed)
    except InputError as error:
        try:
            problem = problem_of(with_stand_ins(typed))
        except InputError:
            raise error from None
    if len(json.dumps(typed)) > MAX_BYTES:
        raise InputError("it is over the studio's limit of 1 MiB.\nUse topogan optimize.")
    document = {key: value for key, value in typed.items() if value is not None}
    width, height, _ = real_size(problem)
    document = {"width": width, "height": height} | document
    if problem.origin:
        document["origin"] = list(problem.origin)
    if isinstance(document.get("physics"), str) or problem.physics.kind != "elasticity":
        given = document["physics"] if isinstance(document["physics"], dict) else {}
        document["physics"] = given | {"kind": problem.physics.kind}
    for key in document.keys() & {"volume_fraction", "domain_fraction"}:
        if isinstance(document[key], str):  # 33.3% is not to become 0.33299999999999996
            document[key] = round(as_share(document[key], key), 12)
    for usual, key in zip(
        ("supports", "loads"), section_names(typed, problem.physics), strict=True
    ):
        entries = as_list(document.pop(key, []))
        document[usual] = [_respelled(entry, document, problem) for entry in entries]
    for key in document.keys() & {"solid", "empty", "holes", "springs", "outputs"}:
        document[key] = as_list(document[key])
    return document


def _respelled(entry: dict, document: dict, problem: Problem) -> dict:
    """Give a support or a load its x and y. An edge stays one where a domain decides its place."""
    entry = {key: value for key, value in entry.items() if value is not None}
    if "fix" in entry:
        entry["fix"] = "".join(sorted(set(as_letters(entry["fix"]))))
    if (key := words_of(problem.physics)[2]) in entry and not problem.physics.vector_valued:
        entry[key] = as_list(entry[key])[0]
    if "edge" not in entry or "domain" in document or entry.keys() & FIGURES:
        return entry
    starts, sizes = problem.origin or (0, 0), (document["width"], document["height"])
    spans = {a: [start, start + size] for a, start, size in zip("xy", starts, sizes, strict=True)}
    axis, far = SIDES[str(entry.pop("edge")).strip().lower()]
    return spans | {axis: spans[axis][far]} | entry

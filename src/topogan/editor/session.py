"""Answers the front end's requests, whether a notebook's kernel or the server carries them."""

import base64
import json
import logging
import time
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock
from typing import Any, NamedTuple

from topogan.editor.designers import AUTOMATIC, SIMP, own_designers, shipped_designers
from topogan.editor.documents import (
    MAX_ELEMENTS,
    document_of,
    flat_classics,
    problem_of,
    uploaded_document,
)
from topogan.editor.views import design_view, fields_view, problem_view
from topogan.errors import InputError, TopoganError, require_choice, require_count
from topogan.formats.exporters.exporting import LIBRARIES, export
from topogan.formats.problems.boxes import plain_number
from topogan.formats.problems.problem_file import CLASSICS
from topogan.formats.problems.problem_writer import document_text
from topogan.mechanics.design import Design
from topogan.mechanics.postprocess.cleanup import VOLUME_TOLERANCE
from topogan.mechanics.problem import Problem

Message = dict[str, Any]


class Attempt(NamedTuple):
    """The best design up to a stage, which stage made it, and in how long."""

    design: Design
    label: str
    seconds: float


class Session:
    """A starting problem and the designers on offer. The front end holds the drawing itself."""

    def __init__(self, problem: Problem | dict | str | Path, models: Any = None) -> None:
        self.document, own = document_of(problem), own_designers(models)
        self.designers = own | shipped_designers()
        self.shown = [next(iter(own)), SIMP] if own else [AUTOMATIC]
        self._problem = lru_cache(32)(lambda key: problem_of(json.loads(key)))
        self._attempt = lru_cache(32)(self._run_stage)
        self._called: set[tuple[str, int]] = set()
        self._lock = RLock()

    def answer(self, request: Message) -> Message:
        """Return the reply to a request. If anything fails, the reply has an `error`."""
        replies = {
            "start": self._start,
            "open": self._open,
            "design": self._design,
            "save": self._save,
            "export": self._export,
        }
        reply: Message = {}  # filled in as it goes, so that a refused problem is still drawn
        try:
            require_choice("request", request.get("kind"), replies)
            with self._lock:
                replies[request["kind"]](request, reply)
        except TopoganError as error:
            reply["error"] = str(error)
        except Exception as error:  # a user's own model may raise anything
            logging.getLogger(__name__).exception("The studio could not answer.")
            reply["error"] = f"{type(error).__name__}: {error}"
        return reply

    def final_design(self, document: Any, designer: str) -> Design:
        """Return the design that the front end shows at rest."""
        key = _as_key(document)
        with self._lock:
            return self._attempt(key, designer, self._last_stage(key, designer)).design

    def _last_stage(self, key: str, designer: str) -> int:
        require_choice("designer", designer, self.designers)
        return len(self.designers[designer](self._problem(key))) - 1

    def _run_stage(self, key: str, designer: str, number: int) -> Attempt:
        problem = self._problem(key)
        label, run = self.designers[designer](problem)[number]
        if (designer, number) not in self._called:  # so its time includes loading and compiling
            self._called.add((designer, number))
            label += " (first call)"
        began = time.perf_counter()
        design = run(problem)
        seconds = time.perf_counter() - began
        if not isinstance(design, Design) or design.problem.shape != problem.shape:
            raise InputError(
                f"{designer} returned {design!r:.60}.\nReturn tg.Design(problem, density)."
            )
        if design.problem != problem:
            note = "The design was made for another problem, and is judged on this one."
            design = Design(problem, design.density, warnings=(note,))
        attempt = Attempt(design, label, seconds - (design.check.seconds if design.check else 0))
        earlier = self._attempt(key, designer, number - 1) if number else None
        return earlier if earlier and _is_better(earlier.design, design) else attempt

    def _start(self, request: Message, reply: Message) -> None:
        reply["drawing"] = {"document": self.document, "designers": self.shown}
        reply["choices"] = {
            "designers": list(self.designers),
            "classics": flat_classics(),
            "formats": list(LIBRARIES),
            "max_elements": MAX_ELEMENTS,
        }

    def _open(self, request: Message, reply: Message) -> None:
        if "content" in request:
            reply["document"] = uploaded_document(str(request.get("name")), request["content"])
        else:
            require_choice("classic problem", request.get("name"), CLASSICS)
            reply["document"] = document_of(CLASSICS[request["name"]])

    def _design(self, request: Message, reply: Message) -> None:
        key = _as_key(request.get("document"))
        reply["problem"] = problem_view(self._problem(key))
        designer, stage = request.get("designer", ""), request.get("stage", 0)
        last = self._last_stage(key, designer)
        require_count("stage", stage)
        design, label, seconds = self._attempt(key, designer, min(stage, last))
        view = design_view(design, solved=not request.get("moving"))
        reply["design"] = view | {"label": label, "seconds": seconds}
        reply["final"] = stage >= last
        if (case := request.get("fields")) is not None:
            require_count("fields", case)
            reply["fields"] = fields_view(design, case)

    def _save(self, request: Message, reply: Message) -> None:
        reply["text"] = document_text(request["document"])  # even if it cannot be solved yet

    def _export(self, request: Message, reply: Message) -> None:
        design = self.final_design(request.get("document"), request.get("designer", ""))
        with TemporaryDirectory() as folder:
            done = export(design, folder, formats=str(request.get("format")))
            reply["content"] = base64.b64encode(done.files[0].read_bytes()).decode()
        reply["warnings"] = done.warnings


def _as_key(document: Any) -> str:
    """Equal problems may differ in their exact shapes, so the caches go by the document's text."""
    # JavaScript writes 1.0 as 1.
    plain = json.loads(json.dumps(document), parse_float=lambda text: plain_number(float(text)))
    return json.dumps(plain)


def _is_better(first: Design, second: Design) -> bool:
    """Whether a design beats another, and not by going further over the budget."""
    allowed = max(second.density.mean(), first.problem.volume_fraction * (1 + VOLUME_TOLERANCE))
    return first.performance.rank < second.performance.rank and first.density.mean() <= allowed

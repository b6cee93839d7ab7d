"""The studio as a notebook widget."""

import json
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from topogan.editor import STATIC
from topogan.editor.documents import document_of, problem_of
from topogan.editor.session import Message, Session
from topogan.errors import TopoganError
from topogan.mechanics.design import Design
from topogan.mechanics.display import as_png
from topogan.mechanics.problem import Problem


def _as_one_module() -> str:
    """anywidget takes one module. So that one carries the others' text, and links them itself."""
    sources = {path.name: path.read_text("utf-8") for path in STATIC.glob("*.js")}
    return f"const SOURCES = {json.dumps(sources)};\n{sources['linker.js']}"


class Studio(anywidget.AnyWidget):
    """The editor in a notebook cell. The kernel holds the drawing, so a reload keeps it."""

    _esm = _as_one_module()
    _css = (STATIC / "studio.css").read_text("utf-8")
    drawing = traitlets.Dict().tag(sync=True)  # the problem's document, and the designers shown

    def __init__(self, session: Session) -> None:
        super().__init__(drawing={"document": session.document, "designers": session.shown})
        self._session = session
        self.on_msg(self._reply)

    @property
    def problem(self) -> Problem:
        """The problem as drawn. Set it to a problem, a name or a file to replace the drawing."""
        return problem_of(self.drawing["document"])

    @problem.setter
    def problem(self, problem: Problem | dict | str | Path) -> None:
        self.drawing = self.drawing | {"document": document_of(problem)}

    @property
    def design(self) -> Design:
        """The design on the left, as it is at rest."""
        return self._session.final_design(self.drawing["document"], self.drawing["designers"][0])

    @property
    def designs(self) -> dict[str, Design]:
        """Each design on screen, by its designer's name."""
        document, names = self.drawing["document"], self.drawing["designers"]
        return {name: self._session.final_design(document, name) for name in names}

    def _reply(self, _: Any, request: Message, buffers: Any) -> None:
        self.send(self._session.answer(request) | {"id": request.get("id")})

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """Add a picture, for where widgets do not run, such as GitHub."""
        bundle: Any = super()._repr_mimebundle_(**options)
        try:
            bundle[0]["image/png"] = as_png(self.design)
        except TopoganError as error:  # the widget explains it too
            bundle[0]["text/plain"] = str(error)
        return bundle

    def __repr__(self) -> str:
        return f"Studio({' and '.join(self.drawing['designers'])})"

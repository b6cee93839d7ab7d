"""Any `Problem` as a problem file that a person can edit, and that reads back equal."""

import json
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from topogan.errors import InputError, naming, require_choice, warn
from topogan.files import replacing
from topogan.formats.problems.boxes import plain_number, tidy
from topogan.formats.problems.frame import SIDE_KEYS, Frame
from topogan.formats.problems.nodal_writer import NodalWriter
from topogan.formats.problems.places import Places
from topogan.formats.problems.problem_file import VERSION, problem_from_dict, read_problem_document
from topogan.formats.problems.region_writer import write_regions
from topogan.formats.problems.typed_arrays import write_array
from topogan.formats.problems.typed_documents import as_document
from topogan.formats.problems.typed_shapes import ShapeReader
from topogan.formats.typed_text import MAX_BYTES
from topogan.mechanics.fem.physics import KINDS, Physics
from topogan.mechanics.problem import Problem

_WORD = re.compile(r"(?!(true|false|null|yes|no|on|off)$)[+-]?[^\W\d][\w./-]*", re.IGNORECASE)


def save_problem(problem: Problem, path: str | Path) -> None:
    """Write a problem file, from which `load_problem` reads an equal problem.

    The file has ranges, boxes and exact shapes wherever those give the very same numbers, and whole
    arrays for the rest. Meshes become whole elements, with a warning.

    Args:
        problem: Any problem. Its physics and its objective must be registered.
        path: The file, ending in `.yaml`, `.yml` or `.json`.
    """
    if not isinstance(problem, Problem):
        raise InputError(f"cannot save {problem!r:.60}.\nGive a Problem, such as design.problem.")
    path = Path(path).expanduser()
    with naming(path):
        require_choice("suffix", path.suffix.lower(), (".yaml", ".yml", ".json"))
        document, kept_shapes = _document(problem)
        write = _json_text if path.suffix.lower() == ".json" else document_text
        if len((text := write(document)).encode()) > MAX_BYTES:
            text = write({"version": VERSION, **document})
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8", newline="")
            _require_same(problem_from_dict(read_problem_document(draft)), problem)
    if not kept_shapes:
        warn(f"{path}: some exact shapes, such as meshes, are saved as whole elements.")


def problem_to_dict(problem: Problem) -> dict[str, Any]:
    """Return a problem file's content as plain data. `problem_from_dict` is the inverse."""
    return _document(problem)[0]


def document_text(document: dict[str, Any]) -> str:
    """Format a problem file's content as YAML, with a line for each key and for each entry."""
    return "".join(f"{line}\n" for line in _lines(document))


def _document(problem: Problem) -> tuple[dict[str, Any], bool]:
    """The file's content, and whether it has all the exact shapes of the problem's drawing."""
    axes = "xyz"[: problem.dimensions]
    counts = dict(zip(axes, problem.shape[::-1], strict=True))
    origin = dict(zip(axes, problem.origin or (0.0, 0.0, 0.0), strict=False))
    frame = Frame(counts, origin, problem.element_size)
    regions, masks, kept_shapes = write_regions(problem, frame)
    reader = ShapeReader(axes, Path(), frame.spans)
    places = Places(frame, reader, problem.empty, bool(regions.get("domain")))
    nodal = NodalWriter(problem, places, regions.get("holes", []))
    nodal.write()
    physics, parameters = _physics(problem.physics), _parameters(problem)
    settings = {
        "units": problem.units,
        **{SIDE_KEYS[axis]: tidy(count * frame.side, frame.side) for axis, count in counts.items()},
        "thickness": problem.thickness,
        "element_size": problem.element_size,
        "origin": problem.origin,
        "volume_fraction": problem.volume_fraction,
        "physics": physics,
        "mirror": problem.mirror,
        "objective": problem.extras.get("objective"),
        "safety_factor": problem.safety_factor,
        "gravity": problem.gravity,
        "build_direction": problem.build_direction,
    }
    arrays = masks | nodal.arrays
    rest = {**nodal.sections, **regions, "parameters": parameters, "arrays": arrays}
    document = {key: part for key, part in (_plain(settings) | rest).items() if part}
    if arrays or isinstance(parameters, list) or not all(map(_is_version_1, physics.items())):
        document = {"version": VERSION, **document}
    return document, kept_shapes


def _physics(physics: Physics) -> dict[str, Any]:
    if KINDS.get(getattr(physics, "kind", "")) is not type(physics):
        raise InputError(
            f"the physics {type(physics).__name__} has no name for the file.\n"
            'Register it: @tg.register("physics", name).'
        )
    defaults = {"kind": "elasticity"} | {part.name: part.default for part in fields(physics)}
    return {key: value for key, value in physics.to_dict().items() if value != defaults.get(key)}


def _parameters(problem: Problem) -> Any:
    """Names and numbers. Arrays need a list of entries, and so do names that no key can hold."""
    given = problem.parameters
    if all(map(_is_version_1, given.items())):
        return _plain(given)
    return [
        {"name": name, "value": write_array(value) if np.ndim(value) else plain_number(value)}
        for name, value in given.items()
    ]


def _is_version_1(pair: tuple[str, Any]) -> bool:
    """Whether version 1 reads a name and its value as they are: it has only words and numbers."""
    words = [part for part in pair if isinstance(part, str)]
    is_number = isinstance(pair[1], int | float) and not isinstance(pair[1], bool)
    return len(words) + is_number == 2 and all(w == w.lower() and _WORD.fullmatch(w) for w in words)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return plain_number(value) if isinstance(value, float) else as_document(value, is_name=True)


def _require_same(found: Problem, problem: Problem) -> None:
    if found != problem:
        raise InputError(
            "a problem file cannot hold this problem exactly.\nUse only numbers, words and tuples "
            "as the physics' constants, and no spaces around the parameters' names."
        )


def _lines(document: dict[str, Any]) -> list[str]:
    lines = []
    for key, value in document.items():
        if _has_entries(value):
            lines += [f"{_flow(key)}:", *(f"  - {_flow(entry)}" for entry in value)]
        elif key == "arrays" and isinstance(value, dict):
            lines += ["arrays:", *(f"  {line}" for line in _lines(value))]
        else:
            lines.append(f"{_flow(key)}: {_flow(value)}")
    return lines


def _json_text(document: dict[str, Any]) -> str:
    def part(value: Any) -> str:
        if not _has_entries(value):
            return _flow(value, quoted=True)
        return "[\n" + ",\n".join(f"    {_flow(entry, quoted=True)}" for entry in value) + "\n  ]"

    return "{\n" + ",\n".join(f'  "{key}": {part(v)}' for key, v in document.items()) + "\n}\n"


def _has_entries(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _flow(value: Any, quoted: bool = False) -> str:
    """A value on one line. PyYAML would not escape what our reader mends, such as `a:b`."""
    if isinstance(value, dict):
        pairs = (f"{_flow(key, quoted)}: {_flow(item, quoted)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(_flow(item, quoted) for item in value)}]"
    if not isinstance(value, str):
        return re.sub(r"^(-?\d)e", r"\1.0e", json.dumps(value))  # in YAML 1.1, 1e-09 is text
    if not quoted and _WORD.fullmatch(value):
        return value
    return json.dumps(value).replace(":", r"\u003a").replace(" //", r" \//")

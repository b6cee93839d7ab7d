"""Problem files in YAML or JSON. Their coordinates start at the bottom left, and at the back."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from topogan import registry
from topogan.errors import InputError, naming
from topogan.formats.problems.frame import read_frame, typed_spans
from topogan.formats.problems.objective_keys import KEYS, read_objective_keys
from topogan.formats.problems.places import Places
from topogan.formats.problems.regions import read_regions, require_within
from topogan.formats.problems.supports_and_loads import BoundaryConditions, hole_keys, section_names
from topogan.formats.problems.typed_arrays import read_arrays
from topogan.formats.problems.typed_documents import NAMES, as_document
from topogan.formats.problems.typed_shapes import IN_FILES, ShapeReader, resolve_path
from topogan.formats.problems.typed_values import (
    as_letters,
    as_list,
    as_mapping,
    as_number,
    as_share,
    check_keys,
    read_entries,
    refuse_mistyped,
)
from topogan.formats.typed_text import MAX_BYTES, read_document
from topogan.mechanics.fem.physics import KINDS, Physics, physics_from_dict
from topogan.mechanics.geometry.mirroring import with_images
from topogan.mechanics.problem import Problem, checked_mirror

VERSION = 2  # it adds `arrays`, parameters as a list, and any constants of a registered physics
MAX_BYTES_WITH_ARRAYS = 2**28
CLASSICS = {path.stem: path for path in sorted(Path(__file__).with_name("classics").glob("*.yaml"))}
_SIZES = ("width", "height", "depth", "element_size", "thickness", "units", "origin")
_BUDGETS = ("volume_fraction", "domain_fraction")
_OTHERS = ("version", "physics", "mirror", "domain", "solid", "empty", "holes", "arrays")
_EXTRAS = ("springs", "outputs", *KEYS)
_UNIT_NAMES = {"millimetre": "mm", "centimetre": "cm", "metre": "m", "inch": "in", "inches": "in"}


def load_problem(source: str | Path | Mapping[str, Any]) -> Problem:
    """Read a `Problem` from a YAML or JSON file, from a dict of a file's keys, or by name.

    A dict may hold tuples, NumPy's numbers and arrays, and paths.

    The classics are mbb, cantilever, bridge, l_bracket, heat_sink and bolted_bracket, and in 3D
    solid_cantilever and solid_table. Beyond compliance they are strong_bracket, light_bracket,
    inverter, heavy_arch, printed_beam and bell_crank.
    """
    if isinstance(source, Mapping):
        return problem_from_dict(as_document(source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"cannot load {source!r:.60}.\nGive a file, a classic's name or a dict.")
    with naming(source):
        path = problem_path(source)
        return problem_from_dict(read_problem_document(path), path.parent)


def problem_path(source: str | Path) -> Path:
    """Return the file of that name, or else the classic problem's."""
    path: str | Path = os.path.expanduser(source)  # noqa: PTH111 (pathlib's could raise)
    if not os.path.exists(path) or os.path.isdir(path):  # noqa: PTH110, PTH112
        path = CLASSICS.get(str(source).lower().replace("-", "_"), "")
    if not path:
        raise InputError(f"no such file.\nGive a problem file or one of: {', '.join(CLASSICS)}.")
    return Path(path)


def read_problem_document(path: Path) -> Any:
    """Read a problem file's content. One that begins by stating version 2 may be large."""
    limit = MAX_BYTES
    with suppress(OSError):  # read_document reports it
        if path.stat().st_size > limit:
            with path.open("rb") as file:
                if re.search(rb'version"?: *2\b', file.read(4096)):
                    limit = MAX_BYTES_WITH_ARRAYS
    return read_document(path, NAMES, limit)


def shape_files_of(path: Path) -> list[Path]:
    """List the pictures and meshes that a problem file names. `load_problem` reports its faults."""
    try:
        sections = as_mapping(read_document(path, names=IN_FILES)).values()
    except InputError:
        return []
    entries = [entry for section in sections for entry in as_list(section)]
    names = [entry.get(key) for entry in entries if isinstance(entry, dict) for key in IN_FILES]
    return [resolve_path(name, path.parent) for name in names if isinstance(name, str)]


def problem_from_dict(
    document: Any,
    folder: Path | None = Path(),
    check_grid: Callable[[tuple[int, ...]], None] = lambda shape: None,
) -> Problem:
    """Build a `Problem` from a file's content.

    Paths of pictures and meshes start in `folder`, and without one they are refused. `check_grid`
    may refuse the grid's shape before any array is made.
    """
    if not isinstance(document, dict):
        raise InputError("this is not a problem.\nStart with keys such as `width: 60`.")
    if (version := document.get("version", 1)) not in (1, VERSION):
        raise InputError(
            f"version is {version!r:.60}, and this topogan reads 1 and {VERSION}.\n"
            "Upgrade topogan, or leave version out."
        )
    axes = _axes(document)
    with naming("physics"):
        physics = _physics(document.get("physics"), len(axes), version)
    supports, loads = section_names(document, physics)
    if "member_size" in document:
        raise InputError(
            "member_size is an option of SIMP, not a key of the problem.\n"
            f"Move it to the command: topogan optimize member_size={document['member_size']!s:.20}"
        )
    stand_ins = {supports: ("holes", "springs", "arrays"), loads: ("holes", "gravity", "arrays")}
    required = [key for key, others in stand_ins.items() if not any(map(document.get, others))]
    optional = [key for key in stand_ins if key not in required]
    check_keys(document, required, (*_SIZES, *_BUDGETS, *_OTHERS, *_EXTRAS, *optional))
    mirror = _mirror(document.get("mirror"), axes)

    reader = ShapeReader(axes, folder, typed_spans(document, axes))
    domain = read_entries(document, "domain", reader.read)
    frame = read_frame(document, axes, list(domain.values()), mirror)
    check_grid(frame.shape)
    extras = read_objective_keys(document, frame.shape)
    arrays = read_arrays(document.get("arrays"), frame.shape, len(physics.components))
    if document.get("origin") is None:
        require_within(domain, frame)
    reader = ShapeReader(axes, folder, frame.spans)
    holes = read_entries(document, "holes", lambda entry: reader.hole(entry, hole_keys(physics)))
    solid, empty, drawing = read_regions(document, frame, reader, domain, holes, mirror)
    empty = empty | with_images(arrays.get("empty", empty), mirror)
    solid = (solid | arrays.get("solid", False)) & ~empty
    budget = _budget(document, solid, empty)

    conditions = BoundaryConditions(Places(frame, reader, empty, bool(domain)), physics)
    conditions.start_from(arrays)
    read_entries(document, supports, conditions.add_support)
    read_entries(document, "holes", conditions.fix_hole)
    read_entries(document, "holes", conditions.pin_hole)
    read_entries(document, "springs", conditions.add_spring)
    read_entries(document, "outputs", conditions.add_output)
    read_entries(document, loads, conditions.add_load)
    read_entries(document, "holes", conditions.load_hole)
    if not conditions.cases and "gravity" not in extras:
        raise InputError(f"{loads}: there is no load.\nAdd at least one.")
    thickness = document.get("thickness")
    try:
        return Problem(
            conditions.fixed,
            np.array([*conditions.cases.values()] or np.zeros(conditions.fixed.shape)),
            budget,
            solid=solid,
            empty=empty,
            drawing=drawing,
            physics=physics,
            element_size=frame.element_size,
            thickness=None if thickness is None else as_number(thickness, "thickness"),
            units=_units(document.get("units")),
            origin=list(frame.origin.values()),
            mirror=mirror,
            pins=conditions.pins,
            springs=conditions.springs,
            outputs=conditions.outputs,
            **extras,
        )
    except InputError as error:  # a Problem does not know what the file calls its parts
        cause = str(error).partition("\n")[0]
        key = (
            f"{loads}: "
            if "load" in cause
            else f"{supports}: "
            if "supports leave" in cause
            else ""
        )
        raise InputError(f"{key}{error}") from None


def _axes(document: dict) -> str:
    """A depth makes a problem 3D, and so does a domain that has one."""
    kinds = {key for keys in read_entries(document, "domain", list).values() for key in keys}
    return "xyz" if "depth" in document or kinds & {"mesh", "sphere", "z"} else "xy"


def _units(typed: Any) -> str | None:
    """The unit's symbol, also from a name such as "Metres". `Problem` refuses any other."""
    if typed is None:
        return None
    word = str(typed).strip().lower()
    return _UNIT_NAMES.get(re.sub(r"met(er|re)s?$", "metre", word), word)


def _mirror(typed: Any, axes: str) -> tuple[str, ...]:
    letters = as_letters(typed or "")
    if not set(letters) <= set("xyz"):
        raise InputError(
            f"mirror is {typed!r:.60}.\nList axes: [y] makes the top the same as the bottom."
        )
    return checked_mirror(letters, len(axes))


def _budget(document: dict, solid: np.ndarray, empty: np.ndarray) -> float:
    keys = [key for key in _BUDGETS if key in document]
    if len(keys) != 1:
        raise InputError(
            f"{'both budgets are given' if keys else 'volume_fraction is missing'}.\nGive either "
            "volume_fraction, a share of the whole grid, or domain_fraction, of what is not empty."
        )
    share = as_share(document[keys[0]], keys[0])
    if keys == ["volume_fraction"]:
        return share
    room = 1 - empty.mean()
    if not 0 < share < 1:
        raise InputError(
            f"domain_fraction is {share:g}.\nUse a number between 0 and 1: 0.4 means 40%."
        )
    if share < (taken := solid.mean() / room):
        raise InputError(
            f"domain_fraction is {share:g}, but the solid regions alone take {taken:.3g}.\n"
            "Raise domain_fraction or shrink the solid regions."
        )
    return float(share * room)


def _physics(spec: Any, dimensions: int, version: int) -> Physics:
    spec = {} if spec is None else {"kind": spec} if isinstance(spec, str) else as_mapping(spec)
    if "plane" in spec and dimensions == 3:
        raise InputError(
            "plane is for 2D problems, but depth makes this one 3D.\nRemove one of the two."
        )
    kind = str(spec.get("kind", "elasticity"))
    if version > 1 and kind.lower() not in ("elasticity", "conduction"):
        return _registered_physics(kind, spec).in_dimensions(dimensions)
    for key in spec.keys() - {"kind", "plane"}:
        refuse_mistyped(spec[key], key)
    options = {k: v.lower() if isinstance(v, str) else as_number(v, k) for k, v in spec.items()}
    return physics_from_dict(options).in_dimensions(dimensions)


def _registered_physics(kind: str, spec: dict) -> Physics:
    """Build a user's physics from its constants as they are typed, with lists as tuples."""

    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    law = KINDS.get(kind) or registry.lookup("physics", kind)
    names = {constant.name.lower(): constant.name for constant in fields(law)}
    return physics_from_dict({names.get(key, key): frozen(value) for key, value in spec.items()})

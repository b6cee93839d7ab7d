"""Problem files: YAML or JSON, with nodes counted from the bottom left, and from the back."""

import os
from pathlib import Path
from typing import Any

from topogan.errors import InputError, naming
from topogan.formats.problems.frame import read_frame, typed_spans
from topogan.formats.problems.places import Places
from topogan.formats.problems.regions import (
    Regions,
    read_holes,
    read_shapes,
    regions_of,
    require_within,
)
from topogan.formats.problems.supports_and_loads import (
    USUAL_WORDS as USUAL_WORDS,  # both were released here
)
from topogan.formats.problems.supports_and_loads import VOCABULARY as VOCABULARY
from topogan.formats.problems.supports_and_loads import (
    read_loads,
    read_supports,
    section_names,
    words_of,
)
from topogan.formats.problems.typed_shapes import IN_FILES, ShapeReader, path_of
from topogan.formats.problems.typed_values import (
    as_letters,
    as_mapping,
    as_number,
    as_share,
    check_keys,
    entries_of,
)
from topogan.formats.typed_text import read_document
from topogan.mechanics.fem.physics import Physics, physics_from_dict
from topogan.mechanics.problem import Problem, checked_mirror

VERSION = 1
CLASSICS = {path.stem: path for path in sorted(Path(__file__).with_name("classics").glob("*.yaml"))}
_SIZES = ("width", "height", "depth", "element_size", "thickness", "origin")
_BUDGETS = ("volume_fraction", "domain_fraction")
_OTHERS = ("version", "physics", "mirror", "domain", "solid", "empty", "holes")


def load_problem(source: str | Path) -> Problem:
    """Read a problem file, or a classic by name.

    The classics are mbb, cantilever, bridge, l_bracket, heat_sink and bolted_bracket, and in 3D
    solid_cantilever and solid_table.
    """
    path: str | Path = os.path.expanduser(source)  # noqa: PTH111 (pathlib's could raise)
    if not os.path.exists(path) or os.path.isdir(path):  # noqa: PTH110, PTH112
        path = CLASSICS.get(str(source).lower().replace("-", "_"), "")
    with naming(source):
        if not path:
            raise InputError(
                f"no such file.\nGive a problem file or one of: {', '.join(CLASSICS)}."
            )
        document = read_document(Path(path), names=["case", *IN_FILES])
        return problem_from_dict(document, Path(path).parent)


def shape_files_of(path: Path) -> list[Path]:
    """The pictures and meshes that a problem file names. Its faults are left for `load_problem`."""
    try:
        sections = as_mapping(read_document(path, names=IN_FILES)).values()
    except InputError:
        return []
    entries = [entry for own in sections for entry in (own if isinstance(own, list) else [own])]
    names = [entry.get(key) for entry in entries if isinstance(entry, dict) for key in IN_FILES]
    return [path_of(name, path.parent) for name in names if isinstance(name, str)]


def problem_from_dict(document: Any, folder: Path = Path()) -> Problem:
    """`folder` is where the paths of pictures and meshes start."""
    if not isinstance(document, dict):
        raise InputError("this is not a problem.\nStart with keys such as `width: 60`.")
    if document.get("version", VERSION) != VERSION:
        raise InputError(
            f"version is {document['version']!r:.60}, and this topogan reads {VERSION}.\n"
            "Upgrade topogan, or leave version out."
        )
    axes = _axes(document)
    with naming("physics"):
        physics = _physics(document.get("physics"), len(axes))
    supports, loads = section_names(document, physics)
    if "member_size" in document:
        raise InputError(
            "member_size is an option of SIMP, not a key of the problem.\n"
            f"Move it to the command: topogan optimize member_size={document['member_size']!s:.20}"
        )
    required = () if document.get("holes") else (supports, loads)
    check_keys(document, required, (*_SIZES, *_BUDGETS, *_OTHERS, *{supports, loads} - {*required}))
    mirror = _mirror(document.get("mirror"), axes)

    domain = read_shapes(document, "domain", ShapeReader(axes, folder, typed_spans(document, axes)))
    frame = read_frame(document, axes, [shape for _, shape in domain], mirror)
    if document.get("origin") is None:
        require_within(domain, frame)
    reader = ShapeReader(axes, folder, frame.spans)
    holes = read_holes(document, reader, ("fix", words_of(physics)[2], "case"))
    solid, empty = (read_shapes(document, section, reader) for section in ("solid", "empty"))
    regions = regions_of(frame, mirror, holes, domain, solid, empty)

    budget = _budget(document, regions)
    places = Places(frame, reader, regions.empty, has_domain=bool(domain))
    fixed = read_supports(document, supports, holes, places, physics)
    forces = read_loads(document, loads, holes, places, physics)
    thickness = document.get("thickness")
    try:
        return Problem(
            fixed,
            forces,
            budget,
            **regions._asdict(),
            physics=physics,
            element_size=frame.element_size,
            thickness=None if thickness is None else as_number(thickness, "thickness"),
            origin=list(frame.origin.values()),
            mirror=mirror,
        )
    except InputError as error:  # a Problem does not know what the file calls its parts
        cause = str(error).partition("\n")[0]
        key = f"{loads}: " if "load" in cause else f"{supports}: " if "supports" in cause else ""
        raise InputError(f"{key}{error}") from None


def _axes(document: dict) -> str:
    """A depth makes a problem 3D, and so does a domain that has one."""
    kinds = {key for _, entry in entries_of(document, "domain") for key in entry}
    return "xyz" if "depth" in document or kinds & {"mesh", "sphere", "z"} else "xy"


def _mirror(typed: Any, axes: str) -> tuple[str, ...]:
    letters = as_letters(typed or "")
    if not set(letters) <= set("xyz"):
        raise InputError(
            f"mirror is {typed!r:.60}.\nList axes: [y] makes the top the same as the bottom."
        )
    return checked_mirror(letters, len(axes))


def _budget(document: dict, regions: Regions) -> float:
    keys = [key for key in _BUDGETS if key in document]
    if len(keys) != 1:
        raise InputError(
            f"{'both budgets are given' if keys else 'volume_fraction is missing'}.\nGive either "
            "volume_fraction, a share of the whole grid, or domain_fraction, of what is not empty."
        )
    share = as_share(document[keys[0]], keys[0])
    if keys == ["volume_fraction"]:
        return share
    room = 1 - regions.empty.mean()
    if not 0 < share < 1:
        raise InputError(
            f"domain_fraction is {share:g}.\nUse a number between 0 and 1: 0.4 means 40%."
        )
    if share < (taken := regions.solid.mean() / room):
        raise InputError(
            f"domain_fraction is {share:g}, but the solid regions alone take {taken:.3g}.\n"
            "Raise domain_fraction or shrink the solid regions."
        )
    return float(share * room)


def _physics(spec: Any, dimensions: int) -> Physics:
    spec = {} if spec is None else {"kind": spec} if isinstance(spec, str) else as_mapping(spec)
    if "plane" in spec and dimensions == 3:
        raise InputError(
            "plane is for 2D problems, but depth makes this one 3D.\nRemove one of the two."
        )
    return physics_from_dict(
        {
            key: value.lower() if isinstance(value, str) else as_number(value, key)
            for key, value in spec.items()
        }
    ).in_dimensions(dimensions)

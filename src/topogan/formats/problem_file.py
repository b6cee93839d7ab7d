"""Problem files: YAML or JSON, with nodes counted from the bottom left, and from the back."""

import os
import re
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from topogan.errors import InputError, naming, require_choice
from topogan.formats.frame import read_frame, typed_spans
from topogan.formats.places import Places
from topogan.formats.regions import (
    Hole,
    Regions,
    read_holes,
    read_shapes,
    regions_of,
    require_within,
)
from topogan.formats.typed_shapes import ShapeReader
from topogan.formats.typed_text import read_document
from topogan.formats.typed_values import (
    as_mapping,
    as_number,
    as_share,
    check_keys,
    entries_of,
    only_in_3d,
)
from topogan.mechanics.physics import KINDS, Physics, physics_from_dict
from topogan.mechanics.problem import Problem, check_load_cases, checked_mirror

VERSION = 1
CLASSICS = {path.stem: path for path in sorted(Path(__file__).with_name("classics").glob("*.yaml"))}
USUAL_WORDS = Physics.words
VOCABULARY: dict[str, tuple[str, str, str]] = {}  # by kind, in place of that physics' own `words`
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
        document = read_document(Path(path), names=["case", "picture", "mesh"])
        return problem_from_dict(document, Path(path).parent)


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
    supports, loads = _section_names(document, physics)
    if "member_size" in document:
        raise InputError(
            "member_size is an option of SIMP, not a key of the problem.\n"
            f"Move it to the command: topogan optimize member_size={document['member_size']!s:.20}"
        )
    required = () if document.get("holes") else (supports, loads)
    check_keys(document, required, (*_SIZES, *_BUDGETS, *_OTHERS, *{supports, loads} - {*required}))
    mirror = checked_mirror(_letters(document.get("mirror") or ""), len(axes))

    domain = read_shapes(document, "domain", ShapeReader(axes, folder, typed_spans(document, axes)))
    frame = read_frame(document, axes, [shape for _, shape in domain], mirror)
    if document.get("origin") is None:
        require_within(domain, frame)
    reader = ShapeReader(axes, folder, frame.spans)
    holes = read_holes(document, reader, ("fix", words_of(physics)[2], "case"))
    solid, empty = (read_shapes(document, section, reader) for section in ("solid", "empty"))
    regions = regions_of(frame, mirror, holes, domain, solid, empty)

    budget, places = _budget(document, regions), Places(frame, reader, regions.empty)
    fixed = _supports(document, supports, holes, places, physics)
    forces = _loads(document, loads, holes, places, physics)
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


def _letters(typed: Any) -> str:
    """Of axes, however they are listed."""
    joined = "".join(map(str, typed if isinstance(typed, list) else [typed]))
    return re.sub(r"[\s,]", "", joined).lower()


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


def _section_names(document: dict, physics: Physics) -> list[str]:
    """The keys of the supports and of the loads. Every physics accepts the usual words too."""
    for kind, law in KINDS.items():
        for word in words_of(law)[:2]:
            if word in document and word not in (*words_of(physics), *USUAL_WORDS):
                raise InputError(
                    f"{word} belongs to {kind}, but the physics is {physics.kind}.\n"
                    f"Add `physics: {kind}`, or write supports and loads."
                )
    names = []
    for own, usual in zip(words_of(physics)[:2], USUAL_WORDS, strict=False):
        if own != usual and own in document and usual in document:
            raise InputError(f"{own} and {usual} mean the same.\nPut every entry under {own}.")
        names.append(usual if usual in document else own)
    return names


def words_of(physics: Physics | type[Physics]) -> tuple[str, str, str]:
    return VOCABULARY.get(physics.kind, physics.words)


def _supports(
    document: dict, section: str, holes: list[Hole], places: Places, physics: Physics
) -> np.ndarray:
    fixed = np.zeros((len(physics.components), *np.add(places.frame.shape, 1)), dtype=bool)
    for label, entry in entries_of(document, section):
        with naming(label):
            if "fix" in entry and not physics.vector_valued:
                raise InputError(
                    f"fix means nothing in {physics.kind}, where a support holds the "
                    f"{physics.components[0]} at 0.\nRemove it, as in {{{places.side_key}: left}}."
                )
            nodes = places.named_by(entry, ["fix"] if physics.vector_valued else [], []) > 0
            fixed[_held(entry["fix"], physics) if physics.vector_valued else [0]] |= nodes
    for label, entry, shape, _ in holes:
        with naming(label):
            if "fix" not in entry:
                continue
            if not physics.vector_valued and entry["fix"] is not True:
                raise InputError(
                    f"fix is {entry['fix']!r:.60}.\n"
                    f"Write fix: true to hold the wall's {physics.components[0]} at 0."
                )
            held = _held(entry["fix"], physics) if physics.vector_valued else [0]
            fixed[held] |= places.in_shape(shape) > 0
    return fixed


def _held(fix: Any, physics: Physics) -> list[int]:
    typed, own = _letters(fix), "xyz"[: physics.dimensions]
    if "z" in typed and "z" not in own and set(typed) <= set("xyz"):
        raise only_in_3d(f"fix: {typed}", "use x, y or xy")
    counts = range(1, len(own) + 1)
    choices = ["".join(axes) for count in counts for axes in combinations(own, count)]
    if "".join(sorted(typed)) not in choices:
        require_choice("fix", typed, choices)
    return [physics.components.index(axis) for axis in typed]


def _loads(
    document: dict, section: str, holes: list[Hole], places: Places, physics: Physics
) -> np.ndarray:
    cases: dict[str | None, np.ndarray] = {}
    for label, entry, shares in _loaded_places(document, section, holes, places, physics):
        with naming(label):
            name = None if entry.get("case") is None else str(entry["case"])
            if name not in cases:
                check_load_cases(len(cases) + 1, places.frame.shape)
            cases[name] = cases.get(name, 0) + np.multiply.outer(_total(entry, physics), shares)
    if not cases:
        raise InputError(f"{section}: there is no load.\nAdd at least one.")
    return np.array(list(cases.values()))


def _loaded_places(
    document: dict, section: str, holes: list[Hole], places: Places, physics: Physics
) -> Iterator[tuple[str, dict, np.ndarray]]:
    key = words_of(physics)[2]
    for label, entry in entries_of(document, section):
        with naming(label):
            if key != "force" and "force" in entry:
                raise InputError(
                    f"force means nothing in {physics.kind}.\n{_value_remedy(physics)}"
                )
            shares = places.named_by(entry, [key], ["case"])
        yield label, entry, shares
    for label, entry, shape, _ in holes:
        with naming(label):
            if key not in entry:
                if "case" in entry:
                    raise InputError(f"case is given, but no {key}.\n{_value_remedy(physics)}")
                continue
            shares = places.in_shape(shape)
        yield label, entry, shares


def _value_remedy(physics: Physics) -> str:
    example = [0, -1, 0][: physics.dimensions] if physics.vector_valued else 1
    return f"Write it like {words_of(physics)[2]}: {example}."


def _total(entry: dict, physics: Physics) -> list[float]:
    """A load's value, a number for each component."""
    key, count = words_of(physics)[2], len(physics.components)
    values = entry[key] if isinstance(entry[key], list) else [entry[key]]
    if len(values) != count:
        cause = f"{key} is {entry[key]!r:.60}"
        if physics.vector_valued and (len(values), count) == (3, 2):
            raise only_in_3d(f"a {key} of three numbers", f"write it like {key}: [0, -1]")
        if physics.vector_valued and (len(values), count) == (2, 3):
            cause += ", but depth makes this problem 3D"
        raise InputError(f"{cause}.\n{_value_remedy(physics)}")
    return [as_number(value, key) for value in values]

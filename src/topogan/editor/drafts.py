"""An unfinished drawing opens if the editor can mend all that is wrong with it."""

from typing import Any

from topogan.errors import InputError, require_choice
from topogan.formats.problems.typed_shapes import FIGURES
from topogan.formats.problems.typed_values import (
    as_list,
    as_mapping,
    as_number,
    as_range,
    as_share,
    check_keys,
)


def with_stand_ins(draft: Any) -> dict:
    """Replace the budget and the editable entries by sound ones, after checking their form.

    If the result is a problem, then the draft's faults lie in what can be edited.
    """
    document = dict(as_mapping(draft))
    physics = document.get("physics")
    thermal = isinstance(physics, dict) and physics.get("kind") == "conduction"
    support: dict = {} if thermal else {"fix": "xy"}
    load: dict = {"heat": 1} if thermal else {"force": [0, -1]}
    needed = {"supports": support, "loads": load, "solid": {}, "empty": {}}
    for section, keys in needed.items():
        entries = list(map(as_mapping, as_list(document.get(section) or [])))
        for entry in filter(_is_editable, entries):
            _check_form(entry, list(keys), ["case", "profile"] * (section == "loads"))
        document[section] = [entry for entry in entries if not _is_editable(entry)]
    document["supports"].append({"edge": "left", **support})
    document["loads"].append({"edge": "right", **load})
    budget = "domain_fraction" if "domain_fraction" in document else "volume_fraction"
    as_share(document.pop(budget, None), budget)
    return document | {"domain_fraction": 0.999}


def _is_editable(entry: dict) -> bool:
    return entry.keys() >= {"x", "y"} and not entry.keys() & {*FIGURES, "edge"}


def _check_form(entry: dict, required: list[str], optional: list[str]) -> None:
    check_keys(entry, required, ["x", "y", *optional])
    for axis in "xy":
        as_range(entry[axis], axis)
    require_choice("fix", entry.get("fix", "xy"), ("x", "y", "xy"))
    as_number(entry.get("heat", 0), "heat")
    if len([as_number(part, "force") for part in as_list(entry.get("force", [0, 0]))]) != 2:
        raise InputError("force needs two numbers.\nWrite it like force: [0, -1].")

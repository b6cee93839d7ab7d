"""topogan VERB --help"""

import re
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import yaml
from omegaconf import OmegaConf

from topogan.cli.job import EXPERIMENT_FOLDERS, composition
from topogan.cli.overrides import MODEL_PATH
from topogan.cli.verbs import VERBS
from topogan.configuration import CONF, verb_groups

_NO_CHOICE = ("data/recipe",)  # only what other options build on


def help_text(verb: str, overrides: Sequence[str]) -> str:
    """Purpose and example, the keys as the overrides leave them, and this verb's groups."""
    config: Any = OmegaConf.to_container(composition(verb, overrides))
    for key in ("hydra", "local"):
        config.pop(key, None)
    if isinstance(config.get("model"), str):
        config["model"] = config.pop(MODEL_PATH, None)
    sections = [
        VERBS[verb].purpose,
        f"Example:\n  {VERBS[verb].example}",
        f"Keys, with their defaults (set one as key=value):\n{_annotated(config, verb)}",
    ]
    if groups := _groups(verb):
        sections.append("\n".join(["Groups (choose one as group=option):", *map(_options, groups)]))
    sections.append(
        "With -m, key=a,b runs a job for each value: one after another, or as you choose with\n"
        "hydra/launcher=joblib, slurm_cpu or slurm_gpu."
    )
    return "\n\n".join(sections)


def _annotated(config: dict[str, Any], verb: str) -> str:
    """The configuration as YAML, with the remarks that its files make on the verb's own keys."""
    source = "".join((CONF / f"{name}.yaml").read_text("utf-8") for name in ("common", verb))
    remarks = dict(re.findall(r"^( *\w+):.*?( # .*)$", source, re.MULTILINE))
    lines, section = [], ""
    for line in yaml.safe_dump(config, sort_keys=False, allow_unicode=True).splitlines():
        key = line.partition(":")[0]
        section = key if key.isidentifier() else section
        defined_here = re.search(rf"^{section}:", source, re.MULTILINE)
        lines.append(f"  {line}{remarks.get(key, '') if defined_here else ''}")
    return "\n".join(lines)


def _groups(verb: str) -> list[str]:
    """The groups that the verb takes an option from, and those whose options may set any key."""

    def sets_any_key(group: str) -> bool:
        return any("_global_" in path.read_text("utf-8") for path in (CONF / group).glob("*.yaml"))

    groups = {group: options for group, options in verb_groups(verb).items() if group != "local"}
    return sorted(g for g in groups if (CONF / g).is_dir() and (groups[g] or sets_any_key(g)))


def _options(group: str) -> str:
    """A group's options. The experiments that a user starts from come first."""
    lines = []
    for folder in ("", *EXPERIMENT_FOLDERS):
        names = sorted(path.stem for path in (CONF / folder / group).glob("*.yaml"))
        if shown := ", ".join(name for name in names if f"{group}/{name}" not in _NO_CHOICE):
            line = f"  ({folder}) {shown}" if folder else f"{group}: {shown}"
            lines.append(fill(line, 100, initial_indent="  ", subsequent_indent="    "))
    return "\n".join(lines)

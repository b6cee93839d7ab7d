"""Quoting overrides for Hydra's grammar, and turning its errors into short ones."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from topogan.configuration import CONF
from topogan.errors import InputError, TopoganError

_ENDS_LIKE_A_FILE = r".*(\.[A-Za-z]\w*|/[^\])}]*)"
MODEL_PATH = "model_path"
_TAKE_A_MODEL_PATH = ("evaluate", "export", "impute", "predict", "studio")
# Keys that take paths or names, in which Hydra would read 2026_12_25 or 1.10 as a number.
_TEXT_KEYS = re.compile(
    r"out|problem|model_path|designs?|training_data|start|source|resume|plugins|start_from\.\w+"
    r"|table|target|columns|ignore|missing|data\.(path|folder|name|suite|held_out)|local\.\w+"
    r"|hydra\.(run\.dir|sweep\.(sub)?dir|sweeper\.study_name)"
    r"|hydra\.launcher\.(name|partition|account|qos|comment|submitit_folder)"
    r"|logger\.\w+\.(project|entity|name|group|tags|id|notes|job_type|dir|save_dir|sub_dir)"
    r"|callbacks\.\w+\.(dirpath|filename)"
)
# Quoted text, an interpolation, a function or a dictionary; or else one bare value.
_VALUE = re.compile(r"""\s*('(\\.|[^'])*'|"(\\.|[^"])*"|\$?\{.*\}|\w+\(.*\))|[^][,]+""")
_INSTEAD_OF_NULL = {"critic": "none", "logger": "csv"}  # Hydra refuses null as a group's option
_LAUNCHERS = r"joblib|submitit|optuna"


def for_hydra(verb: str, override: str) -> str:
    """Rewrite an override as typed into one that Hydra reads as it was meant."""
    if verb in _TAKE_A_MODEL_PATH:  # or Hydra would take `model` for the group of `train`
        override = re.sub(r"^\+*model=", f"++{MODEL_PATH}=", override)
    group, _, options = override.partition("=")
    if group in _INSTEAD_OF_NULL and "null" in options.split(","):
        names = (_INSTEAD_OF_NULL[group] if name == "null" else name for name in options.split(","))
        override = f"{group}={','.join(names)}"
    return _as_text(quoted(override))


def as_typed(override: str) -> str:
    return re.sub(rf"^\+\+{MODEL_PATH}=", "model=", override)


def quoted(override: str) -> str:
    """Quote text that Hydra's grammar would refuse, such as a path with accents or brackets."""
    key, equals, value = override.partition("=")
    if not equals or key.startswith("-") or _parses(override):
        return override
    if re.fullmatch(r"\[[^][{}'\"]*\]", value):
        return f"{key}=[{_each_quoted(value[1:-1])}]"
    # A mistyped list, dictionary, quotation or function is better reported than taken for text.
    if re.match(r"['\"[{]|[a-z_]+\(", value) and not re.fullmatch(_ENDS_LIKE_A_FILE, value):
        return override
    return f"{key}={_each_quoted(value)}"


def quoted_text(text: str) -> str:
    """One item of a list, as it must be typed for Hydra to read it back."""
    is_plain = re.fullmatch(r"[\w.-]+", text, re.ASCII)
    return text if is_plain else QuotedString(text, Quote.double).with_quotes()


@contextmanager
def explaining_hydra(verb: str) -> Iterator[None]:
    """Turn Hydra's and OmegaConf's complaints into short errors of our own."""
    try:
        yield
    except OverrideParseException as error:
        raise InputError(
            f"cannot read {as_typed(error.override)!r}.\n"
            "Write key=value, key=[a,b] for a list, or with -m "
            "key=a,b or key='range(0,3)'. Quote other text twice: \"key='a, b'\"."
        ) from None
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error.__cause__, TopoganError):
            raise error.__cause__ from None
        text = str(error).split("\nConfig search path")[0].split("\n    full_key")[0].strip()
        text = text.replace(":\n\t", ": ").replace("\n\t", ", ")  # Hydra gives each option a line
        remedy = f"See the keys with: topogan {verb} --help"
        if unknown := re.match(r"Could not override '(.+?)'\.( No match.*)?\nTo append", text):
            text = f"unknown key {unknown[1]}."
            remedy += "" if unknown[2] else f"; to add one, write +{unknown[1]}=..."
        elif missing := re.match(r"Missing mandatory value: (\S+)", text):
            text = f"{missing[1]} is missing: give {missing[1]}=..."
        elif several := re.match(r"Ambiguous value for argument '(.+)'", text):
            text = f"{as_typed(several[1])} gives several values."
            remedy = "Add -m for a sweep, write [a,b] for a list, or quote text: \"key='a,b'\"."
        elif plugin := re.search(rf"Could not (?:find|load) '?hydra/\w+/({_LAUNCHERS})\w*'?", text):
            text, remedy = f"{plugin[0]}.", "Install the plugins: pip install 'topogan[sweeps]'"
        elif option := re.search(r"Could not find '(\w+)/(\w+)'", text):
            for path in sorted(CONF.glob(f"*/{option[2]}.yaml"))[:1]:
                remedy = f"{option[2]} is in another group: write {path.parent.name}={option[2]}"
        raise InputError(f"{text}\n{remedy}") from None
    except ValueError as error:
        if str(error).startswith("Config group override must be"):
            raise InputError(f"{error}.\nName one of the group's options.") from None
        if not re.match("Only one of --|The --resolve flag", str(error)):
            raise
        raise InputError(f"{error}.\nLeave one flag out.") from None


def _as_text(override: str) -> str:
    def literal(value: re.Match[str]) -> str:
        typed = value[0].strip()
        with suppress(HydraException):
            [parsed] = OverridesParser.create().parse_overrides([f"key={typed}"])
            if not parsed.is_sweep_override() and isinstance(parsed.value(), int | float):
                return f"'{typed}'"
        return value[0]

    key, equals, values = override.partition("=")
    is_text = _TEXT_KEYS.fullmatch(key.lstrip("+")) and _parses(override)
    return key + equals + _VALUE.sub(literal, values) if is_text else override


def _each_quoted(values: str) -> str:
    return ",".join(
        part if _parses(f"key={part}") else QuotedString(part.strip(), Quote.single).with_quotes()
        for part in values.split(",")
    )


def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([override])
    except HydraException:
        return False
    return True

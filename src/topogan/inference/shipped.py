"""The models that come with the package, and the names that stand for them."""

from pathlib import Path

from topogan.formats.run_folder import MODEL, RECORD, runs_under
from topogan.inference.downloads import local_file

Kind = tuple[int, str]  # of a problem: its dimensions, and its physics
ONE_SHOT: dict[Kind, str] = {(2, "elasticity"): "shipped", (3, "elasticity"): "solid"}
REFINERS: dict[Kind, str] = {
    (2, "elasticity"): "refiner",
    (3, "elasticity"): "refiner_solid",
    (2, "conduction"): "refiner_heat",
    (3, "conduction"): "refiner_solid_heat",
}
# A refiner is the default where it clearly beats SIMP at equal time, which so far is for heat.
DEFAULTS = REFINERS | ONE_SHOT
FILES = {
    name: Path(__file__).with_name(f"{name}.safetensors")
    for name in (*ONE_SHOT.values(), "varied", *REFINERS.values())
}


def model_path(source: str | Path) -> Path:
    """The file of a shipped name or of an address. Anything else is a path, and so is every `Path`.

    As with the classic problems, a name gives way to the user's own file, run or sweep of that
    name in the working directory, but not to any other folder, such as one of designs.
    """
    path = Path(local_file(source))
    if not isinstance(source, str) or source not in FILES:
        return path
    is_users = any(file.is_file() for file in (path, path / MODEL, path / RECORD)) or runs_under(
        path
    )
    return path if is_users else FILES[source]


def shipped_name(path: Path) -> str | None:
    """The name of the shipped model whose file `model_path` returned, if it is one."""
    return next((name for name, file in FILES.items() if file == path), None)

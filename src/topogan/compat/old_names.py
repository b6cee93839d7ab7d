"""An import hook that forwards the old names of modules, functions, constants and methods.

The names are listed in `names/*.toml`. Paths leave out `topogan.`:

    [modules]
    "old.module" = "new.module"

    ["present.module"]
    OLD = "NEW"                        # renamed in that module
    old = "other.module:new"           # moved to another module
    "Class.old" = "new"                # a method or property; an override of either name counts
    "Class.old" = "compat.shims:old"   # a method that lives on only in `compat`
    "Class.*" = "adapt"                # its subclasses go through `overrides.adapt`
"""

import sys
import tomllib
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from inspect import getattr_static
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

RENAMED: dict[str, dict[str, str]] = {}
for _file in Path(__file__).with_name("names").glob("*.toml"):
    for _table, _names in tomllib.loads(_file.read_text("utf-8")).items():
        RENAMED.setdefault(_table, {}).update(_names)
MOVED = RENAMED.pop("modules")


class OldNames:
    """The finder. An old module path imports the very module that is now elsewhere."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("topogan."):
            return None
        parts = name.split(".")[1:]
        for length in range(1, len(parts) + 1):
            if home := MOVED.get(".".join(parts[:length])):
                new = ".".join(["topogan", home, *parts[length:]])
                return ModuleSpec(name, self, loader_state=new)  # type: ignore[arg-type]
        if ".".join(parts) in RENAMED and (spec := PathFinder.find_spec(name, path)):
            spec.loader = _Loader(name, str(spec.origin))
            return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)


class _Loader(SourceFileLoader):
    """Loads a module as usual, and then adds its old names."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        names = RENAMED[module.__name__.removeprefix("topogan.")]

        def forward(name: str) -> Any:
            if name not in names:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            new = names[name]
            return resolve_name(f"topogan.{new}") if ":" in new else getattr(module, new)

        vars(module)["__getattr__"] = forward
        renamed: dict[type, dict[str, str]] = {}
        for old, new in names.items():
            owner, _, method = old.rpartition(".")
            if owner and ":" in new:
                setattr(getattr(module, owner), method, resolve_name(f"topogan.{new}"))
            elif owner:
                renamed.setdefault(getattr(module, owner), {})[method] = new
        for cls, methods in renamed.items():
            _alias_methods(cls, methods)


def _alias_methods(base: type, methods: dict[str, str]) -> None:
    """In `base` and each subclass, both names give the most derived definition of either."""
    adapted = methods.pop("*", None)

    def alias(cls: type) -> None:
        for old, new in methods.items():
            found = (vars(c)[name] for c in cls.__mro__ for name in (old, new) if name in vars(c))
            definition = next(found)
            for name in (old, new):
                if getattr_static(cls, name, None) is not definition:
                    setattr(cls, name, definition)

    def init_subclass(cls: type, **options: Any) -> None:
        super(base, cls).__init_subclass__(**options)  # type: ignore[arg-type]
        alias(cls)
        if adapted:  # imported late, for it needs torch
            import_module("topogan.compat.overrides").adapt(cls, base)

    alias(base)
    base.__init_subclass__ = classmethod(init_subclass)  # type: ignore[assignment,method-assign]

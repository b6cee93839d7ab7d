"""Libraries that come with an optional extra."""

from importlib import import_module

from topogan.errors import TopoganError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Import the `modules`, or raise an error that says which extra `purpose` needs."""
    for module in modules:
        try:
            import_module(module)
        except ImportError:
            raise TopoganError(
                f"{purpose} needs {module}, which is not installed.\n"
                f'In your clone of topogan, run: pip install ".[{extra}]"'
            ) from None

"""Weights & Biases: one run for a folder however often it restarts, and never a cause of failure.

The folder is the record, and W&B a copy. On each start, whatever the copy lacks is sent again.
"""

import json
import math
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import wandb
from wandb.sdk.lib.wbauth import read_netrc_auth

from topogan.errors import InputError, naming, warn
from topogan.files import write_json
from topogan.formats.run_folder import MODEL, RunFolder
from topogan.registry import check_options
from topogan.runs.loggers import StepLogger

# The arguments of `wandb.init` that are text, and what its settings call them.
_SETTINGS = {"project": "project", "entity": "entity"} | {
    key: f"run_{key}" for key in ("id", "name", "group", "job_type", "notes", "tags")
}


class WandbRun(StepLogger):
    """`options` are arguments of `wandb.init`, and `log_model`. `experiment` is W&B's own run."""

    def __init__(self, folder: Path, config: Mapping[str, Any], options: Mapping[str, Any]) -> None:
        super().__init__(folder)
        self.config, self.options = config, dict(options)
        self.log_model = self.options.pop("log_model", False)
        with naming("logger.wandb"):
            check_options(wandb.init, self.options)
        for key in self.options.keys() & _SETTINGS:
            self.options[key] = _checked(key, self.options[key])
        self.experiment: Any = None
        self._first_new = 0  # the server keeps the steps that it has, and refuses them again
        self._index = folder / "wandb" / "pictures.json"
        self._pictures: list[tuple[int, str, list[str]]] = []

    def begin(self) -> None:
        self._open(self.step)

    def add(self, values: Mapping[str, Any]) -> None:
        with self._forgiving():
            self._send(self.step, values)

    def log_image(self, key: str, images: Sequence[Any], step: int | None = None) -> None:
        """Pictures that are given as paths are sent again after a restart."""
        if self._trainer is None:
            return
        with self._forgiving():
            if all(isinstance(image, str | Path) for image in images):
                paths = [os.path.relpath(image, self.folder) for image in images]
                self._pictures.append((self.step, key, paths))
                write_json(self._index, {"version": 1, "pictures": self._pictures})
            self._send(self.step, {key: [wandb.Image(image) for image in images]})

    def close(self, results: Mapping[str, float] | None) -> None:
        """End the run, or the sweep's next job would share it. No results: it is unfinished."""
        if results is not None and self.experiment is None:
            self._open(math.inf)  # W&B failed on the way, or training was over before this start
        if self.experiment is None:
            return
        with self._forgiving():
            for name, value in (results or {}).items():  # `val/...` holds the last step's
                self.experiment.summary[name if name.startswith("test/") else f"best/{name}"] = (
                    value
                )
            if results is not None and self.log_model:
                model = wandb.Artifact(f"model-{self.experiment.id}", type="model")
                model.add_file(str(self.folder / MODEL), policy="immutable", skip_cache=True)
                self.experiment.log_artifact(model)
            self.experiment.finish(exit_code=int(results is None))
        self.experiment = None

    def _open(self, done: float) -> None:
        with self._forgiving():
            # Offline, each start makes a folder. The new one will hold the whole run.
            for earlier in self._index.parent.glob("offline-run-*"):
                (earlier.parent / "superseded").mkdir(exist_ok=True)
                earlier.rename(
                    earlier.parent / "superseded" / f"{earlier.name}-{os.urandom(2).hex()}"
                )
            self.experiment = run = self._connected()
            self._first_new = run.step if run.resumed else 0
            if run.offline:
                place = shlex.quote(str(self._index.parent))
                print(f"W&B is offline. To upload: wandb login && wandb sync {place}/offline-run-*")
            elif not run.disabled:
                print(f"W&B: {run.url}")
            self._send_again(done)

    def _connected(self) -> Any:
        options = {"dir": self.folder, "config": self.config, **self.options}
        mode: Any = options.pop("mode", None) or os.environ.get("WANDB_MODE")
        quiet: dict[str, Any] = {"silent": True, "console": "off", "init_timeout": 30}
        if "finish_timeout" in wandb.Settings.model_fields:
            quiet["finish_timeout"] = 120  # a lost network must not hold a node for ever
        options |= {"settings": wandb.Settings(**quiet), "reinit": "create_new"}
        if mode not in ("offline", "dryrun", "disabled") and logged_in():
            try:
                return wandb.init(**{"resume": "allow", **options}, mode=mode)
            except Exception as error:  # many compute nodes have no route out
                warn(f"W&B cannot be reached ({_brief(error)}).")
        return wandb.init(**options, mode="disabled" if mode == "disabled" else "offline")

    def _send_again(self, done: float) -> None:
        rows: dict[int, dict[str, Any]] = RunFolder(self.folder).metrics(up_to=done)
        if self._index.exists():
            listed = json.loads(self._index.read_text("utf-8"))["pictures"]
            self._pictures = [(step, key, paths) for step, key, paths in listed if step <= done]
        for step, key, paths in self._pictures:
            files = [self.folder / path for path in paths]
            if step >= self._first_new and all(map(Path.exists, files)):
                rows.setdefault(step, {})[key] = [wandb.Image(str(file)) for file in files]
        for step in sorted(rows):
            self._send(step, rows[step])

    def _send(self, step: int, values: Mapping[str, Any]) -> None:
        if self.experiment is not None and step >= self._first_new:
            self.experiment.log(dict(values), step=step)

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            warn(f"W&B failed ({_brief(error)}). The run goes on, and metrics.csv is kept.")
            self.experiment = None
            end_helper_process()  # so that the next start gets a new one


def end_helper_process() -> None:
    """W&B does this at exit, but with a traceback if a signal has killed the helper first."""
    with suppress(Exception, SystemExit):
        wandb.teardown(exit_code=1)


def logged_in() -> bool:
    """Whether W&B has a key for the server that its settings name.

    `wandb.init` would prompt for one, or without a terminal raise.
    """
    # Not `wandb.setup().settings`, which starts a process and is never read again.
    folder = Path(os.environ.get("WANDB_CONFIG_DIR") or "~/.config/wandb").expanduser()
    settings = wandb.Settings(settings_system=str(folder / "settings"), silent=True)
    settings.update_from_system_settings()
    settings.update_from_env_vars(dict(os.environ))
    if settings.api_key or settings.identity_token_file:
        return True
    try:
        return read_netrc_auth(host=settings.base_url) is not None
    except wandb.errors.AuthenticationError:
        return True  # there is a key, and `wandb.init` will say what is wrong with it
    except UnicodeError:
        return False


def _checked(key: str, value: Any) -> Any:
    """As text that W&B accepts. Later it would refuse the whole run over one tag."""
    if value is None:
        return None
    listed = value if isinstance(value, list | tuple) else [value]
    text: Any = [str(tag) for tag in listed if tag is not None] if key == "tags" else str(value)
    try:
        wandb.Settings(**{_SETTINGS[key]: text})
    except (ValueError, wandb.errors.UsageError) as error:
        raise InputError(
            f"logger.wandb.{key} is {value!r:.100}, which W&B refuses: {_brief(error)}.\nChange it."
        ) from None
    return text


def _brief(error: Exception) -> str:
    if hasattr(error, "errors"):  # pydantic's first line only counts them
        return " ".join(error.errors()[0]["msg"].removeprefix("Value error, ").split()).rstrip(".")
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")

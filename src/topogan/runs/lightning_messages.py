"""What Lightning says during a run: routine messages are dropped, and errors get a remedy."""

import logging
import re
import signal
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from lightning.pytorch.utilities.exceptions import MisconfigurationException

from topogan.errors import InputError

_IRRELEVANT_WARNINGS = (
    ".*does not have many workers.*",
    ".*exists and is not empty.*",
    ".*LeafSpec.*",
    ".*no pre-optimization state was saved.*",  # the weights after the step are the right ones
    ".*smaller than the logging interval.*",  # steps are counted across epochs
    ".*`srun` command is available.*",
    ".*sync_dist=True.*",  # the metrics have done that themselves
)
# Filtered by text and not by level, for profilers and verbose callbacks also report at INFO.
_ROUTINE_MESSAGES = re.compile(
    r"[GT]PU available|💡 Tip|Automatic Mixed Precision|`Trainer[.(]|barebones=True|LOCAL_RANK"
    r"|Restor\w+ (all )?states|Loading `train_dataloader`|Initializing distributed"
    r"|distributed_backend|Found current_model_state|Time limit reached|Detected KeyboardInterrupt"
)
_ROUTINE_LOGGERS = (
    "lightning.pytorch.utilities.rank_zero",
    "lightning.pytorch.accelerators.cuda",
    "lightning.fabric.utilities.distributed",
)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Drop the messages and warnings that Lightning would repeat in every run."""

    def is_news(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO or not _ROUTINE_MESSAGES.search(record.getMessage())

    with warnings.catch_warnings(), ExitStack() as stack:
        for message in _IRRELEVANT_WARNINGS:
            warnings.filterwarnings("ignore", message)
        for logger in map(logging.getLogger, _ROUTINE_LOGGERS):
            logger.addFilter(is_news)
            stack.callback(logger.removeFilter, is_news)
        yield


@contextmanager
def explaining_trainer() -> Iterator[None]:
    """For making a Trainer, which refuses its arguments with errors of many kinds."""
    try:
        yield
    except Exception as error:
        raise InputError(f"trainer: {str(error).strip()}\nChange that trainer key.") from None


@contextmanager
def explaining_fit() -> Iterator[None]:
    """For `trainer.fit`, which checks some arguments against the data, and exits at Ctrl-C."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except (MisconfigurationException, ValueError, RuntimeError) as error:
        known = re.search("`val_check_interval`|^Early stopping conditioned", str(error))
        if isinstance(error, InputError) or not (known or type(error) is MisconfigurationException):
            raise
        raise InputError(f"{str(error).strip()}\nChange that trainer or callbacks key.") from None
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, handler)  # or a notebook would ignore the next Ctrl-C
        raise KeyboardInterrupt from None

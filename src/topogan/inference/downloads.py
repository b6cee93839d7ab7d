"""Models that are named by an address: each is downloaded once, and then read from a cache."""

import hashlib
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from ssl import SSLError
from string import punctuation
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote

import torch

from topogan.errors import Damaged, InputError, naming
from topogan.extras import require_extra
from topogan.files import replacing
from topogan.formats.run_folder import MODEL
from topogan.inference.checkpoint_file import is_checkpoint, require_whole
from topogan.inference.model_file import read_description

TIMEOUT = 30  # seconds of a server's silence
_HUB_ADDRESS = re.compile(
    r"hf://(?P<repo>[^/@]+/[^/@]+)(@(?P<revision>refs/pr/\d+|[^/]+))?"
    r"(/(?P<file>[^@]*)(@(?P<last>.+))?)?"
)


def is_address(source: object) -> bool:
    return isinstance(source, str) and re.match(r"[A-Za-z][A-Za-z0-9]+://", source) is not None


def local_file(source: str | Path) -> str | Path:
    """Return the cached file of an `https://` or `hf://` address, and any other source as it is."""
    if not is_address(source):
        return source
    address = str(source)
    with naming(address):
        if address.startswith("hf://"):
            return _from_hub(address)
        if address.lower().startswith(("http://", "https://")):
            return _from_web(address)
        raise InputError("this kind of address is unknown.\nUse https:// or hf://, or a file.")


def _from_web(address: str) -> Path:
    name = re.split("[?#]", address)[0].rpartition("/")[2]
    digest = hashlib.sha256(address.encode()).hexdigest()[:16]  # for names repeat
    stem = re.sub(r"[^A-Za-z0-9-]", "_", Path(name).stem)[:60]
    suffix = ".ckpt" if name.endswith(".ckpt") else ".safetensors"
    cached = Path(torch.hub.get_dir(), "topogan", f"{stem}-{digest}{suffix}")
    if cached.is_file():
        with suppress(Damaged):  # then it is fetched again
            return _checked(cached)
    with replacing(cached) as draft:
        with _explaining_network():
            url = quote(address, safe=punctuation)
            torch.hub.download_url_to_file(url, str(draft), progress=sys.stderr.isatty())
        _checked(draft)  # torch takes a download that was cut short for a whole one
    return cached


def _from_hub(address: str) -> Path:
    parts = _HUB_ADDRESS.fullmatch(address)
    if not parts or (parts["revision"] and parts["last"]):
        raise InputError(
            "this is no address of a file on the Hub.\n"
            f"Write hf://user/repo/{MODEL}, or hf://user/repo@revision/{MODEL}."
        )
    require_extra("hub", "An hf:// address", "huggingface_hub")
    from huggingface_hub import errors, hf_hub_download

    repo, name = parts["repo"], parts["file"] or MODEL
    revision = unquote(parts["revision"] or parts["last"] or "main")
    try:
        cached = hf_hub_download(repo, name, revision=revision)
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"the Hub has no repository {repo} that you may read.\n"
            "Check its name. For a private or gated one, run: hf auth login"
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(
            f"{repo} has no revision {revision}.\nName one of its branches, tags or commits."
        ) from None
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"{repo} has no file {name}.\nCheck the file's name.") from None
    except errors.LocalEntryNotFoundError:
        raise InputError(
            "the Hub cannot be reached, and the file is not in the cache.\n"
            "Check the connection, HF_ENDPOINT and HF_HUB_OFFLINE, and try again."
        ) from None
    except Exception as error:  # of its HTTP library, which differs from version to version
        raise _failure(error) from None
    return _checked(Path(cached))


def _checked(path: Path) -> Path:
    """Return `path` if it is a whole model file or checkpoint. This unpickles nothing."""
    try:
        require_whole(path) if is_checkpoint(path) else read_description(path)
    except Damaged:
        with path.open("rb") as file:
            is_page = file.read(512).lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml"))
        raise Damaged(
            "this is a web page, not a model.\nGive the file's direct link, which needs no login."
            if is_page
            else "the download was cut short, or is not a topogan model.\n"
            f"Try again, and check that the address names a run's {MODEL} or a .ckpt file."
        ) from None
    except InputError:  # a whole file of a newer version, as opening it will say
        pass
    return path


@contextmanager
def _explaining_network() -> Iterator[None]:
    """Turn the network's failures into short errors, and a server's silence into a failure."""
    usual = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT)  # torch's download takes none
    try:
        yield
    except HTTPError as error:
        raise InputError(
            f"the server answered {error.code} ({error.reason}).\n"
            "Check the address, and that the file can be downloaded without a login."
        ) from None
    except (URLError, HTTPException, ConnectionError, TimeoutError, SSLError, ValueError) as error:
        raise _failure(error.reason if isinstance(error, URLError) else error) from None
    finally:
        socket.setdefaulttimeout(usual)


def _failure(error: object) -> InputError:
    cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
    return InputError(
        f"the download failed ({cause.rstrip('.') or type(error).__name__}).\n"
        "Check the address and the connection, and try again."
    )

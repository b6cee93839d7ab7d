"""Models by address, against a server on loopback that also plays the Hub."""

import hashlib
import os
import shutil
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch

import topogan as tg
from topogan.errors import InputError, TopoganError
from topogan.inference import downloads
from topogan.runs.start_from import load_initial_weights
from topogan.tabular.imputer import load_imputer

STORED = Path(__file__).parents[1] / "fixtures" / "v1"
MODEL, OTHER = STORED / "default_run/model.safetensors", STORED / "convnext.safetensors"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files.get(self.path)
        self.send_response(404 if content is None else 200)
        if content is None:
            self.send_header("X-Error-Code", self.server.missing)
        self.send_header("ETag", hashlib.sha1(content or b"").hexdigest())
        self.send_header("X-Repo-Commit", ("2" if "/v2/" in self.path else "1") * 40)
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        return content or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD()[: self.server.cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files, server.cut, server.missing = {}, None, "EntryNotFound"
        server.stop = lambda: (server.shutdown(), server.server_close())
        server.cached = lambda: [p for p in (tmp_path / "torch").rglob("*") if p.is_file()]
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def hub(server, tmp_path, monkeypatch):
    """huggingface_hub reads its environment on import, so it is imported anew."""

    def forget():
        for name in [name for name in sys.modules if name.startswith("huggingface_hub")]:
            del sys.modules[name]

    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_XET", "1")
    monkeypatch.setattr("time.sleep", lambda _: None)  # between its retries
    forget()
    from huggingface_hub import constants

    assert server.url == constants.ENDPOINT
    yield server
    forget()


def same(address, path):
    got, wanted = (tg.load_predictor(source).generator.state_dict() for source in (address, path))
    return got.keys() == wanted.keys() and all(torch.equal(got[k], wanted[k]) for k in got)


def test_two_files_of_one_name_open_with_the_server_gone(server):
    paths = {"/a/model.safetensors": MODEL, "/b/model.safetensors": OTHER}
    server.files = {name: path.read_bytes() for name, path in paths.items()}
    assert all(same(server.url + name, path) for name, path in paths.items())
    server.stop()
    assert all(same(server.url + name, path) for name, path in paths.items())
    with pytest.raises(InputError, match=r"c.safetensors: the download failed \(Connection refu"):
        tg.load_predictor(f"{server.url}/c.safetensors")


def test_what_is_not_a_whole_model_is_not_cached(server):
    server.files = {"/m": MODEL.read_bytes(), "/page": b"\n<!DOCTYPE html><p>Sign in"}
    server.cut = 5000
    for name, complaint in {"m": "cut short", "page": "a web page", "no": "answered 404"}.items():
        with pytest.raises(InputError, match=f"^{server.url}/{name}: .*{complaint}.*\n.*$"):
            tg.load_predictor(f"{server.url}/{name}")
    assert server.cached() == []
    server.cut = None
    assert same(f"{server.url}/m", MODEL)
    server.cached()[0].write_bytes(b"damaged since")
    assert same(f"{server.url}/m", MODEL)


def test_a_silent_server_is_given_up(server, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(InputError, match="timed"):
        tg.load_predictor(f"http://127.0.0.1:{mute.getsockname()[1]}/m")
    assert socket.getdefaulttimeout() is None


def test_a_downloaded_pickle_runs_nothing(server, tmp_path):
    class Copies:
        def __reduce__(self):
            return shutil.copy, (str(MODEL), str(tmp_path / "ran"))

    torch.save({"topogan": Copies()}, tmp_path / "m.ckpt")
    server.files["/m.ckpt"] = (tmp_path / "m.ckpt").read_bytes()
    with pytest.raises(InputError, match="not a topogan checkpoint"):
        tg.load_predictor(f"{server.url}/m.ckpt")
    assert not (tmp_path / "ran").exists()


def test_an_address_serves_wherever_a_model_is_named(server, cli):
    server.files["/my%20m.safetensors?a=1&b=2"] = MODEL.read_bytes()
    address = f"{server.url}/my m.safetensors?a=1&b=2"
    assert cli("predict", f"model={address}", "problem=mbb", "check=false", "out=d")[0] == 0
    predictor = tg.load_predictor(MODEL)
    np.testing.assert_array_equal(
        np.load("d/design.npy"), predictor(tg.load_problem("mbb")).density
    )
    assert "Give data.path" in cli("evaluate", f"model={address}")[2]

    weight = next(predictor.generator.parameters()).data
    stored = weight.clone()
    weight.zero_()
    load_initial_weights(predictor.generator, "generator", address)
    assert torch.equal(weight, stored)

    server.files["/i"] = (imputer := STORED / "imputer.safetensors").read_bytes()
    assert load_imputer(f"{server.url}/i").details == load_imputer(imputer).details


def test_the_hub_gives_each_revision_and_then_its_cache(hub):
    hub.files["/me/net/resolve/main/model.safetensors"] = MODEL.read_bytes()
    hub.files["/me/net/resolve/v2/in/m.safetensors"] = OTHER.read_bytes()
    assert same("hf://me/net/model.safetensors", MODEL)
    assert same("hf://me/net@v2/in/m.safetensors", OTHER)
    for code, complaint in {"Entry": "file", "Repo": "repository", "Revision": "revision"}.items():
        hub.missing = f"{code}NotFound"
        with pytest.raises(InputError, match=f"has no {complaint} .*\n.*$"):
            tg.load_predictor(f"hf://me/net/{code}.safetensors")
    hub.files["/me/net/resolve/main/cut.safetensors"], hub.cut = OTHER.read_bytes() + b" ", 5000
    with pytest.raises(InputError, match="the download failed"):
        tg.load_predictor("hf://me/net/cut.safetensors")
    hub.stop()
    with pytest.raises(InputError, match="cannot be reached"):
        tg.load_predictor("hf://me/net/cut.safetensors")
    assert same("hf://me/net", MODEL)
    assert same("hf://me/net/in/m.safetensors@v2", OTHER)


def test_an_address_that_cannot_be_used_says_why(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    complaints = {"hf://me/net": r"\.\[hub\]", "hf://me": "hf://user/repo", "s3://b/m": "unknown"}
    for address, complaint in complaints.items():
        with pytest.raises(TopoganError, match=complaint):
            tg.load_predictor(address)

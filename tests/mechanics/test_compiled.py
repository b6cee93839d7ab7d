import os
import runpy
import signal
import subprocess
import sys

import numba
import pytest

from topogan.mechanics import compiled

SOLVE = (
    "import topogan as tg; print(round(tg.optimize(tg.load_problem('mbb'), steps=1).history[0]))"
)


def test_kernels_work_where_no_cache_can_be_written(python, tmp_path):
    # Root may write anywhere, so put a file where each cache folder would have to be.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "kernel.py").write_text(
        "from topogan.mechanics.compiled import compiled\n"
        "@compiled\ndef double(x):\n    return 2 * x\n"
        "print(double(21), double.stats.cache_path)\n"
    )
    blocked = str(tmp_path / "__pycache__")
    printed = python("kernel.py", HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR="")
    assert printed.split() == ["42", "None"]


def test_one_line_tells_of_compiling_but_not_of_loading_from_the_cache(
    tmp_path, monkeypatch, capsys
):
    def printed():
        monkeypatch.setattr(compiled._compilations, "announced", False)
        assert numba.njit(lambda: 1)() == 1  # not ours
        kernels = runpy.run_path(str(tmp_path / "kernels.py"), run_name="__main__")
        assert (kernels["double"](21), kernels["halve"](84)) == (42, 42)
        return tuple(capsys.readouterr())

    (tmp_path / "kernels.py").write_text(
        "from topogan.mechanics.compiled import compiled\n"
        "@compiled\ndef double(x):\n    return 2 * x\n"
        "@compiled\ndef halve(x):\n    return x // 2\n"
    )
    handler = signal.getsignal(signal.SIGINT)
    assert printed() == ("", compiled.NOTICE + "\n")
    assert printed() == ("", "")
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.slow
def test_two_jobs_may_fill_an_empty_cache_together(python, tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command, env = [sys.executable, "-c", SOLVE], {**os.environ, **cache}
    jobs = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    answers = {job.communicate()[0] for job in jobs}
    hits = "; from topogan.mechanics.solvers.cholesky import _factorise as f"
    hits += "; print(len(f.stats.cache_hits))"
    [answer] = answers
    assert python("-c", SOLVE + hits, **cache) == answer + "1\n"

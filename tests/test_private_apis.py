"""The private parts of torch, Lightning and W&B in use. Check these before raising a bound."""

import re
from pathlib import Path

import pytest
import torch
from lightning import Trainer

import topogan
from topogan.inference.packing import PackedConv2d, pack_convolutions


def test_lightnings_loops_count_where_resuming_sets_them():
    loop = Trainer(barebones=True).fit_loop
    epoch = loop.epoch_loop
    assert epoch._batches_that_stepped == 0
    assert epoch.manual_optimization.optim_step_progress.total.completed == 0
    epoch.automatic_optimization.optim_progress.optimizer.step.total.completed = 5
    epoch.batch_progress.increment_by(5)
    epoch.batch_progress.current.increment_by(2)
    loop.epoch_progress.increment_by(3)
    assert (epoch.global_step, epoch.total_batch_idx, epoch.batch_idx) == (5, 4, 6)
    assert loop.trainer.current_epoch == 3


def test_torch_has_the_switch_that_the_diagnostics_turn():
    import torch._functorch.config

    with torch._functorch.config.patch(donated_buffer=False):
        assert torch._functorch.config.donated_buffer is False


def test_torch_has_the_operators_that_packing_calls():
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        pytest.skip("packing is for x86 processors")
    assert torch.ops.mkldnn._convolution_pointwise
    assert torch.ops.mkldnn._reorder_convolution_weight
    pack_convolutions(layer := torch.nn.Conv2d(1, 1, 1))
    assert type(layer) is PackedConv2d  # else it has fallen back, and is slower
    before = layer.weight._version
    torch.nn.init.ones_(layer.weight)
    assert layer.weight._version > before


def test_no_other_file_reaches_into_them():
    root = Path(topogan.__file__).parent
    private = r"\b(torch|lightning|trainer|strategy|loop|optimizer|weight)(\.\w+)*\._[a-z]|fit_loop"
    private += r"|wandb\.sdk"
    found = {p for p in root.rglob("*.py") if re.search(private, p.read_text("utf-8"))}
    allowed = ("inference/packing.py", "runs/resuming.py", "training/diagnostics.py")
    assert found == {root / name for name in (*allowed, "runs/wandb_run.py", "training/muon.py")}

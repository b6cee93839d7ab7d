"""An accelerator that computes on the CPU, and is as strict as a real one.

Importing this registers the device "simulated" with torch and Lightning for good, so tests use it
in a process of their own. It refuses NumPy and tensors of another device, notes every operation
that would wait, and with SIMULATE_APPLE=1 refuses what Apple's GPUs do.
"""

import os
import traceback
from contextlib import nullcontext

import torch
from lightning.pytorch.accelerators import Accelerator
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME, APPLE = "simulated", bool(os.environ.get("SIMULATE_APPLE"))
aten = torch.ops.aten
READS = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten._unique2}
READS |= {aten._linalg_check_errors, aten.repeat_interleave, aten.allclose, aten.is_nonzero}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
waits = []  # for each, what it was and the innermost line of topogan that asked for it
operations = set()


class Module:
    """What `torch.cuda` is for CUDA."""

    is_available = is_initialized = staticmethod(lambda: True)
    _is_in_bad_fork = staticmethod(lambda: False)
    current_device, device_count = staticmethod(lambda: 0), staticmethod(lambda: 1)
    manual_seed_all = staticmethod(lambda seed: None)
    get_rng_state = staticmethod(lambda device=None: torch.get_rng_state())
    set_rng_state = staticmethod(lambda state, device=None: torch.set_rng_state(state))
    get_amp_supported_dtype = staticmethod(lambda: [torch.float16, torch.bfloat16])
    device = staticmethod(nullcontext)


_setup_privateuseone_for_python_backend(NAME, Module())
torch.autograd.set_multithreading_enabled(False)
DEVICE = torch.device(NAME, 0)


def wait(what):
    own = [frame for frame in traceback.extract_stack() if "/src/topogan/" in frame.filename]
    waits.append(f"{what} at {own[-1].filename}:{own[-1].lineno}" if own else what)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if APPLE and values.dtype == torch.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        geometry = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        own = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=DEVICE, **geometry
        )
        own.on_host = values
        return own

    def __repr__(self):
        return f"OnDevice({self.on_host})"

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        return torch.nn.Parameter(copy, copy.requires_grad) if hasattr(self, "_is_param") else copy

    def __format__(self, specification):
        return format(self.detach().cpu(), specification)

    def numpy(self):
        raise TypeError(f"can't convert {NAME} device type tensor to numpy")

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        options = options or {}
        if operation.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):
            return operation.decompose(*arguments, **options)  # inference mode has not done so
        return run(operation, arguments, options)


def run(operation, arguments, options):
    kind, target = operation.overloadpacket, options.get("device")
    operations.add(kind.__name__)
    tensors = [x for x in tree_leaves((arguments, options)) if torch.is_tensor(x)]
    from_host = [x for x in tensors if not isinstance(x, OnDevice) and x.ndim]
    leaves = target is not None and torch.device(target).type == "cpu"
    masked = kind in INDEXING and any(
        x.dtype == torch.bool for x in tree_leaves(arguments[1]) if x is not None
    )
    if kind in READS or leaves or masked:
        wait(kind.__name__)
    elif from_host and (kind == aten.copy_ or kind in INDEXING):
        wait("a copy between host and device")
    elif from_host:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}")
    if APPLE and kind == aten._adaptive_avg_pool2d:
        assert not any(
            old % new for old, new in zip(arguments[0].shape[2:], arguments[1], strict=True)
        )

    def to_host(x):
        return x.on_host if isinstance(x, OnDevice) else x

    on_host = options | ({"device": "cpu"} if "device" in options else {})
    with torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.ADInplaceOrView, False):
        result = operation(*tree_map(to_host, arguments), **tree_map(to_host, on_host))
    if leaves or (kind == aten.copy_ and not isinstance(arguments[0], OnDevice)):
        return result
    # Even in inference mode, a view of an ordinary tensor is an ordinary one.
    ordinary = operation.is_view and not arguments[0].is_inference()
    with torch.inference_mode(False) if ordinary else nullcontext():
        result = tree_map(lambda x: OnDevice(x) if torch.is_tensor(x) else x, result)
    return return_and_correct_aliasing(operation, arguments, options, result)


# What makes a tensor from nothing has no argument that would lead it to `__torch_dispatch__`.
library = torch.library.Library("aten", "IMPL")
for made in (aten.empty.memory_format, aten.empty_strided.default):
    library.impl(made, lambda *given, made=made, **named: run(made, given, named), "PrivateUse1")
library.impl(
    "_copy_from",
    lambda source, target, *_: run(aten.copy_.default, (target, source), {}),
    "PrivateUse1",
)


class Simulated(Accelerator):
    name = staticmethod(lambda: NAME)
    is_available = staticmethod(lambda: True)
    auto_device_count = staticmethod(lambda: 1)
    parse_devices = staticmethod(lambda devices: devices)
    get_parallel_devices = staticmethod(lambda devices: [DEVICE])

    def setup_device(self, device):
        pass

    def teardown(self):
        pass


def trainer_options():
    return {"accelerator": Simulated(), "strategy": SingleDeviceStrategy(DEVICE)}


OVERRIDES = (
    "trainer.accelerator={_target_:simulated.Simulated}",
    "+trainer.strategy={_target_:lightning.pytorch.strategies.SingleDeviceStrategy}",
    f"+trainer.strategy.device='{DEVICE}'",
)

"""Are gradients flowing? Their norms by network, term and layer, and the critic's steepness."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
import torch._functorch.config
from lightning import Callback, Trainer
from torch import Tensor, nn

from topogan.errors import naming, require_count
from topogan.losses.penalties import input_gradient_norm, interpolate
from topogan.training.batch import Batch

if TYPE_CHECKING:
    from topogan.models.gan import DesignGAN


class Diagnostics(Callback):
    """Measures the first step and every `interval`-th, without changing the run's weights.

    It warns of a layer or a term that has had no gradient in `patience` measurements running.
    """

    def __init__(self, *, interval: int = 50, patience: int = 3) -> None:
        with naming("callbacks.diagnostics"):
            require_count("interval", interval, 1)
            require_count("patience", patience, 1)
        self.interval, self.patience = interval, patience
        self._due: set[str] = set()  # the networks still to be measured in this step
        self._found: dict[str, float] = {}
        self._idle: Counter[str] = Counter()
        self._undo = ExitStack()

    def setup(self, trainer: Trainer, module: Any, stage: str) -> None:
        if hasattr(module, "listeners") and stage == "fit":
            listener = partial(self._measure_gradients, module)
            module.listeners.append(listener)
            self._undo.callback(module.listeners.remove, listener)
            # Otherwise a compiled generator's graph could be differentiated only once. torch has
            # no public switch; tests/test_private_apis.py watches this one.
            self._undo.enter_context(torch._functorch.config.patch(donated_buffer=False))

    def teardown(self, *_: Any, **__: Any) -> None:
        self._undo.close()

    on_exception = teardown

    def on_train_batch_start(
        self, trainer: Trainer, module: Any, batches: Any, batch_idx: int
    ) -> None:
        step = trainer.global_step + 1
        if not hasattr(module, "listeners") or (step > 1 and step % self.interval):
            return
        self._due = set(module.networks)
        if batches.critic and hasattr(module, "score"):  # a batch that the critic has yet to see
            with trainer.precision_plugin.forward_context():
                self._found |= critic_readings(module, batches.critic[0][0])

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if self._found:
            for logger in trainer.loggers:  # `log` would lose all but every n-th step's
                logger.log_metrics(self._found, step=trainer.global_step)
        self._found = {}

    def _measure_gradients(self, gan: "DesignGAN", network: str, terms: dict[str, Tensor]) -> None:
        if network not in self._due:
            return
        self._due.remove(network)
        weights = gan.terms_of(network).weights
        with torch.autocast(gan.device.type, enabled=False):
            by_term, by_layer = gradient_norms(getattr(gan, network), terms)
        norms = {f"term/{name}": norm for name, norm in by_term.items() if weights.get(name, 1)}
        norms |= {f"layer/{name}": norm for name, norm in by_layer.items()}
        total = sum(norm**2 for norm in by_layer.values()) ** 0.5
        self._found[f"gradient/{network}"] = total
        self._found |= {f"gradient/{network}/{name}": norm for name, norm in norms.items()}

        stalled = []
        for name, norm in norms.items():
            key = f"{network}/{name}"
            self._idle[key] = self._idle[key] + 1 if norm == 0 else 0
            if self._idle[key] == self.patience:
                stalled.append(name.replace("/", " ", 1))
        if stalled and gan.trainer.is_global_zero:
            warnings.warn(
                f"The {network}'s gradient was absent or zero in {self.patience} measurements "
                f"running, up to step {gan.global_step + 1}, for: {', '.join(stalled)}. "
                "Look for a detach, an unused or frozen layer, or a saturated activation.",
                stacklevel=1,
            )


def gradient_norms(
    network: nn.Module, terms: dict[str, Tensor]
) -> tuple[dict[str, float], dict[str, float]]:
    """The norm of each term's gradient, and of their sum's in each layer. Absent counts as 0.

    The graph and every `.grad` are left as they were.
    """
    trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
    summed: dict[str, Tensor] = {}
    by_term = dict.fromkeys(terms, 0.0)
    for label, term in terms.items():
        if not (term.requires_grad and trained):
            continue
        reached = _gradients(term, trained)
        by_term[label] = _norm(list(reached.values()))
        while reached:  # one at a time, or a large network would need a third copy
            name, gradient = reached.popitem()
            summed[name] = summed[name] + gradient if name in summed else gradient

    layers: dict[str, list[Tensor]] = defaultdict(list)
    for name, _ in network.named_parameters():
        layers[_layer_of(name)] += [summed[name]] if name in summed else []
    return by_term, {layer: _norm(gradients) for layer, gradients in layers.items()}


def critic_readings(gan: "DesignGAN", batch: Batch) -> dict[str, float]:
    """The slope that the penalty holds near 1, and how far real scores lie above fake ones."""
    if batch.reference is None:
        return {}
    score = partial(gan.score, batch)
    with _leaving_no_trace(gan), torch.no_grad():
        fake = gan.draw_logits(batch).sigmoid()
        gap = score(batch.reference).mean() - score(fake).mean()
        slopes = input_gradient_norm(score, interpolate(batch.reference, fake))
    return {
        "critic/input_gradient_norm": slopes.mean().item(),
        "critic/wasserstein_estimate": gap.item(),
    }


@contextmanager
def _leaving_no_trace(gan: "DesignGAN") -> Iterator[None]:
    """Restores the random state and the buffers; `eval()` would measure another function."""
    buffers = [(buffer, buffer.clone()) for buffer in gan.buffers()]
    devices = [] if gan.device.type == "cpu" else [gan.device]
    with torch.random.fork_rng(devices, device_type=gan.device.type):
        yield
    for buffer, before in buffers:
        buffer.copy_(before)


def _gradients(term: Tensor, weights: dict[str, nn.Parameter]) -> dict[str, Tensor]:
    found = torch.autograd.grad(term, list(weights.values()), retain_graph=True, allow_unused=True)
    return {name: g for name, g in zip(weights, found, strict=True) if g is not None}


def _layer_of(parameter: str) -> str:
    """`network.head.weight` lies in `head`, as does that weight under spectral norm."""
    name = parameter.removeprefix("network.").split(".parametrizations.")[0]
    return name.removesuffix(".weight").removesuffix(".bias")


def _norm(gradients: list[Tensor]) -> float:
    return nn.utils.get_total_norm(gradients).item()

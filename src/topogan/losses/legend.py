"""The lines that open a run: which logged name is which formula."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from topogan import registry

_CRITIC_FORMULAS = {
    "gradient_penalty": "Gradient penalty: mean (|grad D(mix of real and fake)| - 1)^2.",
    "r1": "R1 penalty: mean |grad D(real)|^2 / 2.",
    "r2": "R2 penalty: mean |grad D(fake)|^2 / 2.",
}
Row = tuple[str, float, str]  # a logged name, its weight and its formula


def legend(model: Any) -> str:
    """Describe a model's configured terms. A formula is the first line of its docstring."""
    critic_terms = (
        model.critic_terms if model.critic_updates and "critic" in model.networks else None
    )
    game = getattr(critic_terms, "objective", None)
    rows = _critic_rows(game, critic_terms.weights) if critic_terms and game else []
    rows += _generator_rows(game, model.hparams["loss"])
    width = max((len(name) for name, *_ in rows), default=0)
    lines = [f"  {name:<{width}}  {weight:>6g}  {formula}" for name, weight, formula in rows]
    if game:
        count = model.critic_updates
        step = f"{count} critic update{'s' * (count > 1)} (n_critic) and 1 generator update"
        counted = "updates/critic and updates/generator count them"
    else:
        step, counted = "1 generator update", "updates/generator counts them"
    symbols = (
        "fake is the generator's design"
        + ", real is the reference, and D is the critic" * bool(game)
    )
    return "\n".join(
        [
            f"A step is {step}; {counted}.",
            f"The logged terms and their weights, where {symbols}:",
            *map(str.rstrip, lines),
            "Terms are logged unweighted. A network's `loss` is the weighted sum of its terms.",
        ]
    )


def _critic_rows(game: Any, weights: Mapping[str, float]) -> list[Row]:
    formula = _with_options(_summary(game.critic_loss), getattr(game, "__dict__", {}))
    rows = [("critic/adversarial", weights["adversarial"], formula)]
    rows += [(f"critic/{k}", weights[k], f) for k, f in _CRITIC_FORMULAS.items() if weights.get(k)]
    if callable(penalty := getattr(game, "critic_penalty", None)):
        rows.append(("critic/penalty", 1, _summary(penalty)))
    return rows


def _generator_rows(game: Any, specs: Mapping[str, Any]) -> list[Row]:
    rows, game_options = [], getattr(game, "__dict__", {})
    for label, spec in specs.items():
        if spec is None or ((name := spec.get("name", label)) == "adversarial" and not game):
            continue
        term = game.generator_loss if name == "adversarial" else registry.lookup("loss", name)
        formula = _with_options(_summary(term), game_options if name == "adversarial" else spec)
        rows.append((f"generator/{label}", spec["weight"], formula))
    return rows


def _with_options(formula: str, options: Mapping[str, Any]) -> str:
    """Add the plain settings that are turned on."""
    shown = [
        f"{key}={value}"
        for key, value in options.items()
        if key not in ("name", "weight", "training") and isinstance(value, str | Real) and value
    ]
    return formula + f" ({', '.join(shown)})" * bool(shown)


def _summary(part: Any) -> str:
    return (part.__doc__ or "").strip().partition("\n")[0]

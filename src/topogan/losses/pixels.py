"""Loss terms that need no solve: MSE and the volume fraction's MAE."""

from torch import Tensor
from torch.nn import functional as F

from topogan.errors import require_choice
from topogan.losses.step import Step, of_pixels
from topogan.registry import register


@register("loss", "mse")
@of_pixels
def squared_error(step: Step) -> Tensor | None:
    """MSE: mean (fake - reference)^2."""
    return None if step.reference is None else F.mse_loss(step.prediction, step.reference)


@register("loss", "volume")
@of_pixels
def volume_error(step: Step, *, against: str = "budget") -> Tensor | None:
    """Volume-fraction MAE: mean |volume fraction of fake - that of the budget or reference|."""
    require_choice("against", against, ("budget", "reference"))
    if against == "budget":
        wanted = step.volume_fraction
    elif step.reference is None:
        return None
    else:
        wanted = step.reference.flatten(1).mean(dim=1)
    return (step.prediction.flatten(1).mean(dim=1) - wanted).abs().mean()

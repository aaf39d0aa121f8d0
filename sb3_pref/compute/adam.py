"""Adam without its per-step bookkeeping."""

from collections.abc import Iterable
from typing import Any

import torch as th


class LeanAdam(th.optim.Adam):
    """``torch.optim.Adam(fused=True)`` that goes straight to the kernel once its state exists.

    On small networks the checks and the regrouping around the kernel cost more than the update. The arguments, the
    arithmetic and the state dict are Adam's own.
    """

    def __init__(self, params: Iterable, **kwargs: Any) -> None:
        super().__init__(params, **{"fused": not kwargs.get("foreach"), **kwargs})

    def zero_grad(self, set_to_none: bool = True) -> None:
        if not set_to_none:
            return super().zero_grad(set_to_none)
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        parameters = [parameter for parameter in group["params"] if parameter.grad is not None]
        states = [self.state.get(parameter) for parameter in parameters]
        plain = group["fused"] and not (group["amsgrad"] or group["decoupled_weight_decay"] or closure)
        if not (plain and len(self.param_groups) == 1 and states and all(states)):
            return super().step(closure)
        steps, means, squares = ([state[key] for state in states if state] for key in ("step", "exp_avg", "exp_avg_sq"))
        with th.no_grad():
            th._foreach_add_(steps, 1)
            th._fused_adam_(
                parameters, [parameter.grad for parameter in parameters], means, squares, [], steps,
                lr=group["lr"], beta1=group["betas"][0], beta2=group["betas"][1], eps=group["eps"],
                weight_decay=group["weight_decay"], amsgrad=False, maximize=group["maximize"],
            )  # fmt: skip
        return None

"""PyTorch's counterpart of each op in benches/workloads/ops/."""

import copy

import torch

from . import count, numeric, pick
from .data import Workload


def bench(workload):
    """A workload's inputs, and the PyTorch call on them."""
    if workload.op.endswith("_backward"):
        return backward(workload)
    return pick.bench(workload) or count.bench(workload) or numeric.bench(workload)


def backward(workload):
    """The forward pass, and the backward pass from a gradient of ones for one output."""
    forward = copy.copy(workload)
    forward.op = workload.op.removesuffix("_backward")
    inputs, call = bench(forward)

    def both(*inputs):
        inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
        root = call(*inputs)
        if isinstance(root, tuple):
            root = root[2 if forward.op == "lu_unpack" else 0]
        return torch.autograd.grad(root, [x for x in inputs if x.requires_grad], torch.ones_like(root))

    if forward.op == "aminmax":
        # PyTorch's own has no gradient.
        call = lambda x: (x.min(forward.dim).values, x.max(forward.dim).values)  # noqa: E731
    return inputs, both


__all__ = ["Workload", "bench"]

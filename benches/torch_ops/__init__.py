"""PyTorch's counterpart of each op in benches/workloads/ops/."""

from . import count, numeric, pick
from .data import Workload


def bench(workload):
    """A workload's inputs, and the PyTorch call on them."""
    return pick.bench(workload) or count.bench(workload) or numeric.bench(workload)


__all__ = ["Workload", "bench"]

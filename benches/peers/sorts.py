"""NumPy's SIMD sorts and selections. They use one thread, are not stable, and give only indices."""

import numpy as np
import torch


def bench(w, rotation):
    """The inputs, the call and the sync, or None for a workload that NumPy has no call for."""
    dim, length = w.dim, w.shape[w.dim]
    call = {
        "sort": lambda x: np.argsort(x, dim),
        "argsort": lambda x: np.argsort(x, dim),
        "sort_values": lambda x: np.sort(x, dim),
        "topk": lambda x: np.argpartition(x, length - w.k, dim),
        "median": lambda x: np.argpartition(x, (length - 1) // 2, dim),
        "kthvalue": lambda x: np.argpartition(x, w.k - 1, dim),
        "unique": lambda x: np.unique(x, return_inverse=True, return_counts=True),
    }.get(w.op)
    if call is None or w.dtype == torch.bfloat16:
        return None
    return [[tensor.numpy() for tensor in inputs] for inputs in rotation], call, lambda _: None

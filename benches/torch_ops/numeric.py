"""Reductions, scans and linear algebra."""

import torch


def bench(w):
    shape = w.shape
    if w.op == "max_with_index":
        return [w.data()], lambda x: torch.max(x, w.dim)
    if w.op in ("addr", "addr_beta0"):
        beta = 0.9 if w.op == "addr" else 0.0
        inputs = [w.data(), w.data(shape[:1]), w.data(shape[1:])]
        return inputs, lambda m, u, v: torch.addr(m, u, v, beta=beta, alpha=0.1)
    if w.op == "lu_unpack":
        pivots = torch.randint(1, shape[1] + 1, (shape[0], min(shape[1:])), dtype=torch.int32, device=w.device)
        return [w.data(), pivots], torch.lu_unpack
    return None

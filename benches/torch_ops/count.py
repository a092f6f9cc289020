"""The ops that count or number equal elements."""

import torch


def bench(w):
    if w.op == "mode":
        return [w.data()], lambda x: torch.mode(x, w.dim)
    if w.op == "unique_compact":
        seeds = w.data([w.k])
        inputs = [seeds, w.data(), seeds[torch.randint(w.k, w.shape, device=w.device)]]
        return inputs, lambda *ids: torch.unique(torch.cat(ids), return_inverse=True)
    return None

"""The ops that count or number equal elements."""

import torch

from .data import generate


def ids(w, length):
    """The workload's pattern. One that ends as in `ids:1000<<32` has its bits shifted."""
    pattern, _, shift = w.pattern.partition("<<")
    values = generate(pattern, w.dtype, [length], 0, w.device)
    return values << int(shift) if shift else values


def edges(w):
    seeds, length = ids(w, w.k), w.shape[-1]
    return [seeds, ids(w, length), seeds[torch.randint(w.k, [length], device=w.device)]]


def compact(*entries):
    joined = (torch.cat(entries[at : at + 3]) for at in range(0, len(entries), 3))
    return [torch.unique(entry, return_inverse=True) for entry in joined]


def bench(w):
    if w.op == "mode":
        return [w.data()], lambda x: torch.mode(x, w.dim)
    if w.op in ("unique", "unique_consecutive"):
        op = getattr(torch, w.op)
        return [ids(w, w.shape[-1])], lambda x: op(x, return_inverse=True, return_counts=True)
    if w.op == "unique_values":
        return [ids(w, w.shape[-1])], torch.unique
    if w.op == "bincount":
        return [ids(w, w.shape[-1])], lambda x: torch.bincount(x, minlength=w.k)
    if w.op in ("unique_compact", "unique_compact_joined"):
        node_types = w.shape[0] if len(w.shape) > 1 else 1
        return [part for _ in range(node_types) for part in edges(w)], compact
    return None

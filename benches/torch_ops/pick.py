"""Sorting and selection."""

import torch


def top_p_mask(logits, p, dim):
    ranked, order = logits.sort(dim=dim, descending=True)
    mass = ranked.softmax(dim)
    kept = mass.cumsum(dim) - mass < p
    return kept.scatter(dim, order, kept)


def sort_by_key(keys, payload, dim):
    keys, indices = torch.sort(keys, dim=dim, stable=True)
    return keys, payload.gather(dim, indices)


def bench(w):
    dim, k = w.dim, w.k
    if w.op == "sort_by_key":
        return [w.data(), torch.randn(w.shape, device=w.device)], lambda *inputs: sort_by_key(*inputs, dim)
    quartiles = torch.tensor([0.25, 0.75], dtype=w.dtype if w.op == "quantile" else None, device=w.device)
    call = {
        "sort": lambda x: torch.sort(x, dim=dim, stable=True),
        "sort_values": lambda x: torch.sort(x, dim=dim, stable=True),
        "argsort": lambda x: torch.argsort(x, dim=dim, stable=True),
        "topk": lambda x: torch.topk(x, k, dim),
        "top_p": lambda x: top_p_mask(x, 0.9, dim),
        "quantile": lambda x: torch.quantile(x, quartiles, dim),
        "topk_unsorted": lambda x: torch.topk(x, k, dim, sorted=False),
        "nanmedian": lambda x: torch.nanmedian(x, dim),
        "median": lambda x: torch.median(x, dim),
        "kthvalue": lambda x: torch.kthvalue(x, k, dim),
    }.get(w.op)
    return call and ([w.data()], call)

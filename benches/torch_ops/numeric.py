"""Reductions, scans and linear algebra."""

import torch


def pivots(w, batch, count, rows):
    return torch.randint(1, rows + 1, (batch, count), dtype=torch.int32, device=w.device)


def clear_pivots(w, shift):
    """The matrices of the Rust benchmark: small data, and one large element in each column."""
    m, n = w.shape[1:]
    matrices, columns = w.data() * (0.1 / max(min(m, n) ** 0.5, 2)), torch.arange(n, device=w.device)
    matrices[:, (columns + shift) % m, columns] += 1
    return matrices


def bench(w):
    shape, dim = w.shape, w.dim
    call = {
        "max_with_index": lambda x: torch.max(x, dim),
        "var_mean": lambda x: torch.var_mean(x, dim),
        "aminmax": lambda x: torch.aminmax(x, dim=dim),
        "aminmax_indices": lambda x: (torch.min(x, dim), torch.max(x, dim)),
        "exclusive_prefix_sum": lambda x: torch.cumsum(x, dim, dtype=x.dtype) - x,
        "nansum": lambda x: torch.nansum(x, dim),
        "nanmean": lambda x: torch.nanmean(x, dim),
        "prefix_sum": lambda x: torch.cumsum(x, dim, dtype=x.dtype),
    }.get(w.op)
    if call:
        return [w.data()], call
    if w.op == "searchsorted":
        inputs = [w.data().sort().values, w.data([*shape[:-1], w.k])]
        return inputs, lambda edges, values: torch.searchsorted(edges, values, out_int32=True)
    if w.op in ("addr", "addr_beta0"):
        beta, alpha = (0.9 if w.op == "addr" else 0.0, 0.1) if w.dtype.is_floating_point else (3, 2)
        inputs = [w.data(), w.data(shape[:1]), w.data(shape[1:])]
        return inputs, lambda m, u, v: torch.addr(m, u, v, beta=beta, alpha=alpha)
    if w.op == "lu_unpack":
        return [w.data(), pivots(w, shape[0], min(shape[1:]), shape[1])], torch.lu_unpack
    if w.op == "pivots":
        # PyTorch has the permutation only as the matrix P, so this also pays for writing that.
        batch, n = shape
        swaps = pivots(w, batch, n, n)
        factors = torch.zeros((), device=w.device).expand(batch, n, n)
        inputs = [swaps.fill_(n) if w.pattern == "equal" else swaps]
        return inputs, lambda swaps: torch.lu_unpack(factors, swaps, unpack_data=False)
    if w.op == "lu_factor":
        # The form that, like ours, does not wait to check for a singular matrix.
        return [clear_pivots(w, shape[1] // 3 + 1)], torch.linalg.lu_factor_ex
    if w.op == "lu_solve":
        # Column-major, as PyTorch's own factors are.
        factors = clear_pivots(w, 0).mT.contiguous().mT
        return [factors, pivots(w, shape[0], shape[1], shape[1]), w.data([*shape[:2], w.k])], torch.linalg.lu_solve
    return None

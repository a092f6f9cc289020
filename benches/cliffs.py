#!/usr/bin/env python3
"""Prints a table of random workloads, to look for slow cases that no one tuned for.

    python benches/cliffs.py --seed 1 > cliffs.csv
    cargo bench --features cuda -- --table cliffs.csv --variant ours --quick > ours.csv
    python benches/compare.py ours.csv --quick
"""

import argparse
import math
import random

WIDE = ["f32", "f32", "f32", "f64"]
FLOATS = [*WIDE, "f16", "bf16"]
IDS = ["i32", "i64"]
NUMBERS = [*FLOATS, *IDS, "i16", "u8"]
PATTERNS = (
    "normal normal normal equal few zipf:50000 ids:100 sorted reversed saw organ nearly heavy outlier masked "
    "nans lowbits highbits clusters"
).split()

# The dtypes that PyTorch has too.
ALONG_A_DIM = {
    **dict.fromkeys(["sort", "mode"], [*NUMBERS, "bool"]),
    **dict.fromkeys(["sort_values", "argsort", "sort_by_key", "topk", "topk_unsorted", "kthvalue", "median"], NUMBERS),
    **dict.fromkeys(["max_with_index", "aminmax", "aminmax_indices", "prefix_sum", "exclusive_prefix_sum"], NUMBERS),
    **dict.fromkeys(["nanmedian", "top_p", "var_mean", "nansum", "nanmean"], FLOATS),
    "quantile": WIDE,
}
OTHERS = {
    **dict.fromkeys(["unique", "unique_values", "unique_consecutive"], [*WIDE, *IDS, *IDS, "f16", "u8"]),
    **dict.fromkeys(["bincount", "unique_compact"], IDS),
    **dict.fromkeys(["searchsorted", "addr"], NUMBERS),
    **dict.fromkeys(["lu_unpack", "lu_factor", "lu_solve"], WIDE),
    "pivots": ["i32"],
}
WITH_GRADIENTS = (
    "sort topk kthvalue median quantile mode aminmax var_mean nansum nanmean prefix_sum addr lu_unpack lu_factor "
    "lu_solve"
).split()
OPS = [*ALONG_A_DIM, *OTHERS, *(f"{op}_backward" for op in WITH_GRADIENTS)]
# PyTorch's quantile refuses more.
MOST_ELEMENTS = 1 << 24


def between(low, high):
    """A whole number, with each order of magnitude as likely as any other."""
    return round(math.exp(random.uniform(math.log(low), math.log(max(low, high)))))


def rows(elements):
    """A shape of rank 1 to 3, and one of its dims."""
    rank = random.choice([1, 2, 2, 2, 2, 3, 3])
    length = elements if rank == 1 else between(2, elements // 2)
    others = [elements // length][: rank - 1]
    if rank == 3:
        inner = between(1, others[0])
        others = [others[0] // inner, inner]
    dim = random.choice([rank - 1, random.randrange(rank)])
    return [*others[:dim], length, *others[dim:]], dim


def workload(name):
    op = name.removesuffix("_backward")
    dtypes = {**ALONG_A_DIM, **OTHERS}[op]
    dtype = random.choice([dtype for dtype in dtypes if op == name or dtype in FLOATS])
    elements, data, dim, k = between(1 << 14, MOST_ELEMENTS), random.choice(PATTERNS), "", ""
    if op in ALONG_A_DIM:
        shape, dim = rows(elements)
        if op in ("topk", "topk_unsorted"):
            k = between(1, shape[dim])
        elif op == "kthvalue":
            k = random.randint(1, shape[dim])
    elif op in ("bincount", "unique_compact"):
        bound = between(2, 4 * elements)
        shape, data = [elements], f"{random.choice(['ids', 'zipf'])}:{bound}"
        k = bound if op == "bincount" else between(1, elements // 4)
    elif op.startswith("unique"):
        shape = [elements]
    elif op == "searchsorted":
        batch = random.choice([1, between(1, elements // 16)])
        lengths = [elements // batch, between(1, elements // batch)]
        random.shuffle(lengths)
        shape, k = [batch, lengths[0]], lengths[1]
    elif op == "addr":
        height = between(2, elements // 2)
        shape = [height, elements // height]
    else:
        size, data = between(2, math.isqrt(elements)), "normal"
        batch = elements // size**2
        width = between(size / 2, 2 * size) if op == "lu_unpack" else size
        shape = [batch, size] if op == "pivots" else [batch, size, width]
        k = between(1, size) if op == "lu_solve" else ""
    return [name, "x".join(map(str, shape)), dim, k, dtype, data]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=7, help=f"rows for each of the {len(OPS)} ops [default: 7]")
    arguments = parser.parse_args()
    random.seed(arguments.seed)
    print("op,shape,dim,k,dtype,data")
    for _ in range(arguments.each):
        for op in OPS:
            print(*workload(op), sep=",")


if __name__ == "__main__":
    main()

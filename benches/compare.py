#!/usr/bin/env python3
"""Times PyTorch on the rows of the Rust benchmark's output, and prints both side by side.

    cargo bench --features cuda > ours.csv
    python benches/compare.py ours.csv --save results.csv

The method is the Rust benchmark's: warm calls, back to back on rotating inputs, one sync a batch.
"""

import argparse
import csv
import math
import statistics
import time

import torch

KEY = ("op", "shape", "dim", "k", "dtype", "data")
DTYPES = {
    "f64": torch.float64, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16,
    "i64": torch.int64, "i32": torch.int32, "i16": torch.int16, "i8": torch.int8,
    "u8": torch.uint8, "bool": torch.bool,
}  # fmt: skip


def generate(pattern, dtype, shape, dim, device):
    """The patterns of tests/support/patterns.rs, from PyTorch's own random numbers."""
    name, _, parameter = pattern.partition(":")
    width = 8 * dtype.itemsize
    scale = 1.0 if dtype.is_floating_point else 2.0 ** (width // 2)
    length = shape[dim]

    def unit():
        return torch.rand(shape, dtype=torch.float64, device=device)

    def normal():
        return torch.randn(shape, dtype=torch.float64, device=device) * scale

    def column():
        line = [length if axis == dim % len(shape) else 1 for axis in range(len(shape))]
        return torch.arange(length, dtype=torch.float64, device=device).view(line).expand(shape)

    def choice(values):
        return torch.tensor(values, dtype=torch.float64, device=device)[(unit() * len(values)).long()]

    def raised(values, steps):
        """`values`, with a random number below `steps` added to their bits."""
        word = {8: torch.int8, 16: torch.int16, 32: torch.int32, 64: torch.int64}[width]
        return (values.to(dtype).view(word) + (unit() * steps).to(word)).view(dtype)

    values = {
        "normal": normal,
        "uniform": lambda: unit() * scale,
        "equal": lambda: choice([7.0]),
        "few": lambda: choice([-3.0, 0.0, 1.1, 2.0, 100.7]),
        "ids": lambda: (unit() * float(parameter)).floor(),
        "zipf": lambda: (float(parameter) ** unit()).floor() - 1,
        "sorted": column,
        "reversed": lambda: length - column(),
        "saw": lambda: column() % 64,
        "organ": lambda: torch.minimum(column(), length - column()),
        "nearly": lambda: torch.where(unit() < 0.01, (unit() * length).floor(), column()),
        "heavy": lambda: torch.tan(math.pi * (unit() - 0.5)) ** 3,
        "outlier": lambda: torch.where(column() == length // 3, 1e30, normal()),
        "masked": lambda: torch.where(unit() < 0.01, normal(), -math.inf),
        "nans": lambda: torch.where(unit() < 1 / 3, math.nan, normal()),
        "lowbits": lambda: raised(choice([1.0]), 1000),
        "highbits": lambda: (unit() * 1024).floor() * 2.0 ** (width - 11),
        "clusters": lambda: raised(choice([-1e4, 1.0, 3e3]), 4096),
    }[name]()
    return values.to(dtype).contiguous()


def top_p_mask(logits, p, dim):
    ranked, order = logits.sort(dim=dim, descending=True)
    mass = ranked.softmax(dim)
    kept = mass.cumsum(dim) - mass < p
    return kept.scatter(dim, order, kept)


def backward(x, op):
    x = x.detach().requires_grad_()
    values = op(x).values
    return torch.autograd.grad(values, x, torch.ones_like(values))


def workload(row, device):
    """A row's inputs, and the PyTorch call on them."""
    op, shape = row["op"], [int(length) for length in row["shape"].split("x")]
    dim, k = int(row["dim"] or -1), int(row["k"] or 0)

    def data(shape, dim=-1):
        return generate(row["data"], DTYPES[row["dtype"]], shape, dim, device)

    def pivots(batch, count, rows):
        return torch.randint(1, rows + 1, (batch, count), dtype=torch.int32, device=device)

    if op in ("addr", "addr_beta0"):
        beta = 0.9 if op == "addr" else 0.0
        inputs = [data(shape), data(shape[:1]), data(shape[1:])]
        return inputs, lambda m, u, v: torch.addr(m, u, v, beta=beta, alpha=0.1)
    if op == "lu_unpack":
        return [data(shape), pivots(shape[0], min(shape[1:]), shape[1])], torch.lu_unpack
    if op == "unique_compact":
        seeds = data([k])
        inputs = [seeds, data(shape), seeds[torch.randint(k, shape, device=device)]]
        return inputs, lambda *ids: torch.unique(torch.cat(ids), return_inverse=True)
    quartiles = torch.tensor([0.25, 0.75], device=device)
    return [data(shape, dim)], {
        "sort": lambda x: torch.sort(x, dim=dim, stable=True),
        "sort_values": lambda x: torch.sort(x, dim=dim, stable=True),
        "argsort": lambda x: torch.argsort(x, dim=dim, stable=True),
        "topk": lambda x: torch.topk(x, k, dim),
        "max_with_index": lambda x: torch.max(x, dim),
        "top_p": lambda x: top_p_mask(x, 0.9, dim),
        "quantile": lambda x: torch.quantile(x, quartiles, dim),
        "sort_backward": lambda x: backward(x, lambda x: torch.sort(x, dim=dim, stable=True)),
        "topk_backward": lambda x: backward(x, lambda x: torch.topk(x, k, dim)),
        "mode": lambda x: torch.mode(x, dim),
        "median": lambda x: torch.median(x, dim),
        "kthvalue": lambda x: torch.kthvalue(x, k, dim),
    }[op]


def microseconds(call, rotation, sync):
    """The median time of `call`, with the constants of benches/workloads/timing.rs."""

    def batch(calls):
        sync()
        start = time.perf_counter()
        for turn in range(calls):
            outputs = call(*rotation[turn % len(rotation)])
        sync()
        del outputs
        return (time.perf_counter() - start) / calls

    batch(1)
    once = batch(1)
    if once > 0.02:
        return once * 1e6
    calls = min(max(int(0.01 / batch(3)), min(len(rotation), 4)), 400)
    return statistics.median(batch(calls) for _ in range(7)) * 1e6


def rotate(inputs):
    size = sum(tensor.nbytes for tensor in inputs)
    return [[tensor.clone() for tensor in inputs] for _ in range(min(math.ceil((150 << 20) / size), 8))]


def time_torch(row, device):
    inputs, call = workload(row, device)
    return microseconds(call, rotate(inputs), torch.cuda.synchronize if device == "cuda" else lambda: None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", nargs="+", help="CSV output of `cargo bench`")
    parser.add_argument("--save", help="write all timings, PyTorch's included, to this CSV file")
    arguments = parser.parse_args()

    lines = []
    for path in arguments.results:
        with open(path, newline="", encoding="utf-8-sig") as file:
            lines += csv.DictReader(file)
    rows = {}
    for line in lines:
        device = "cpu" if line["device"] in ("flex", "ndarray") else "cuda"
        rows.setdefault((device, *(line[column] for column in KEY)), []).append(line)

    ratios = {}
    for (device, *key), ours in rows.items():
        theirs = time_torch(ours[0], device)
        lines.append({**dict(zip(KEY, key)), "device": device, "variant": "torch", "us": f"{theirs:.1f}"})
        cells = []
        for line in ours:
            name = line["device"] if line["variant"] == "ours" else f"{line['device']} {line['variant']}"
            ratio = theirs / float(line["us"])
            ratios.setdefault(name, []).append(ratio)
            cells.append(f"{name} {line['us']} ({ratio:.3g}x)")
        print(f"{' '.join(filter(None, key)):48} torch {theirs:9.1f} | {' | '.join(cells)}", flush=True)
    for name, values in ratios.items():
        print(f"{name}: geometric mean {statistics.geometric_mean(values):.2f}x over {len(values)} rows")

    if arguments.save:
        with open(arguments.save, "w", newline="") as file:
            writer = csv.DictWriter(file, list(lines[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(lines)


if __name__ == "__main__":
    main()

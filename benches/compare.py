#!/usr/bin/env python3
"""Times PyTorch and other peers on the rows of the Rust benchmark's output, and prints all side by side.

    cargo bench --features cuda > ours.csv
    python benches/compare.py ours.csv --save results.csv

The method is the Rust benchmark's: warm calls, back to back on rotating inputs, one sync a batch.
"""

import argparse
import csv
import importlib
import math
import statistics
import time

import torch
import torch_ops

KEY = ("op", "shape", "dim", "k", "dtype", "data")
# Each peer's module and the device that it runs on.
PEERS = {"cub": ("cub", "cuda"), "jax": ("xla", "cuda"), "numpy": ("sorts", "cpu"), "dgl": ("graphbolt", "cpu")}


def microseconds(device, batch_seconds, rotation, call, sync):
    """The median time of `call`, with the constants of benches/workloads/timing.rs."""

    def batch(calls):
        sync(None)
        start = time.perf_counter()
        for turn in range(calls):
            outputs = call(*rotation[turn % len(rotation)])
        sync(outputs)
        del outputs
        return (time.perf_counter() - start) / calls

    once = batch(1)
    # On the CPU nothing is compiled, so a long call needs no warm-up.
    if device != "cpu" or once < 0.2:
        once = min(once, batch(1))
    if once > 0.02:
        return once * 1e6
    calls = min(max(int(batch_seconds / batch(3)), min(len(rotation), 4)), 400)
    return statistics.median(batch(calls) for _ in range(5)) * 1e6


def rotate(inputs):
    size = sum(tensor.nbytes for tensor in inputs)
    return [[tensor.clone() for tensor in inputs] for _ in range(min(math.ceil((150 << 20) / size), 8))]


def time_peers(row, device, peers, batch_seconds):
    workload = torch_ops.Workload(row, device)
    inputs, call = torch_ops.bench(workload)
    rotation = rotate(inputs)
    benches = {"torch": (rotation, call, lambda _: device == "cuda" and torch.cuda.synchronize())}
    for peer in peers:
        module, runs_on = PEERS[peer]
        if runs_on == device:
            benches[peer] = importlib.import_module(f"peers.{module}").bench(workload, rotation)
    return {peer: microseconds(device, batch_seconds, *bench) for peer, bench in benches.items() if bench}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", nargs="+", help="CSV output of `cargo bench`")
    parser.add_argument("--save", help="write all timings, PyTorch's included, to this CSV file")
    parser.add_argument("--peer", action="append", default=[], choices=PEERS, help="also time this peer")
    parser.add_argument("--quick", action="store_true", help="time batches a quarter as long")
    arguments = parser.parse_args()

    lines = []
    for path in arguments.results:
        with open(path, newline="", encoding="utf-8-sig") as file:
            lines += csv.DictReader(file)
    rows = {}
    for line in lines:
        device = "cpu" if line["device"] in ("flex", "ndarray") else "cuda"
        rows.setdefault((device, *(line[column] for column in KEY)), []).append(line)

    # PyTorch imports more of itself at the first backward pass.
    warm = torch.ones(1, requires_grad=True)
    torch.autograd.grad(warm + 1, warm, torch.ones(1))

    ratios = {}
    for (device, *key), ours in rows.items():
        try:
            times = time_peers(ours[0], device, arguments.peer, 0.005 if arguments.quick else 0.02)
        except RuntimeError as error:
            print(*filter(None, key), "fails in a peer:", str(error).splitlines()[0])
            continue
        for peer, us in times.items():
            lines.append({**dict(zip(KEY, key)), "device": device, "variant": peer, "us": f"{us:.2f}"})
        theirs = times.pop("torch")
        cells = [f"{peer} {us:.1f}" for peer, us in times.items()]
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

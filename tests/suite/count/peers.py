#!/usr/bin/env python3
"""Writes peers.json: small lists of ids, and what PyTorch on the CPU and DGL make of them.

It needs the environment of tests/fixtures/generate.py.
"""

import itertools
import json
from pathlib import Path

import dgl
import dgl.graphbolt as graphbolt
import torch

# With more threads, the order of DGL's ids depends on timing.
torch.set_num_threads(1)
torch.manual_seed(0)
cases = []


def add(op, inputs, outputs):
    case = {"op": op, "inputs": [x.tolist() for x in inputs], "outputs": [x.tolist() for x in outputs]}
    cases.append(json.dumps(case, separators=(",", ":")))


for span in (2, 9, 1000):
    x = torch.randint(-span, span, (40,))
    add("unique", [x], x.unique(return_inverse=True, return_counts=True))
    add("unique_consecutive", [x], x.unique_consecutive(return_inverse=True, return_counts=True))
    add("bincount", [x % 12], [(x % 12).bincount(minlength=15)])

for fan_out in (2, 6):
    seeds = {"a": torch.randperm(30)[:5], "b": torch.randperm(30)[:3]}
    blocks = {}
    for src, dst in itertools.product(seeds, seeds):
        degrees = torch.randint(fan_out + 1, seeds[dst].shape)
        indptr = torch.cat([torch.tensor([0]), degrees.cumsum(0)])
        blocks[f"{src}:to:{dst}"] = graphbolt.CSCFormatBase(indptr, torch.randint(30, (int(indptr[-1]),)))
    unique, compacted = graphbolt.unique_and_compact_csc_formats(blocks, seeds)
    inputs = [*seeds.values(), *(part for block in blocks.values() for part in (block.indptr, block.indices))]
    add("csc", inputs, [*(unique[name] for name in seeds), *(compacted[name].indices for name in blocks)])

made_by, lines = json.dumps(f"PyTorch {torch.__version__}, DGL {dgl.__version__}"), ",\n".join(cases)
Path(__file__).with_name("peers.json").write_text(f'{{"made_by": {made_by}, "cases": [\n{lines}\n]}}\n')

"""DGL's own compaction on the CPU, one call for each node type."""

import os

os.environ.setdefault("DGLBACKEND", "pytorch")

import dgl.graphbolt  # noqa: E402, F401 (it reads the setting above, and registers the op)
import torch  # noqa: E402


def compact(*entries):
    triples = (entries[at : at + 3] for at in range(0, len(entries), 3))
    return [torch.ops.graphbolt.unique_and_compact(src, dst, seeds) for seeds, src, dst in triples]


def bench(w, rotation):
    """The inputs, the call and the sync, or None for a workload that is not a compaction on the CPU."""
    if w.op not in ("unique_compact", "unique_compact_joined") or w.device != "cpu":
        return None
    return rotation, compact, lambda _: None

"""CUB's DeviceRadixSort and DeviceSegmentedSort with 32-bit indices. Needs nvcc.

CUB's input positions, outputs and scratch are made once, outside the timing.
"""

import ctypes
import subprocess
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

KEYS = {
    torch.float32: "float", torch.bfloat16: "__nv_bfloat16", torch.int32: "int", torch.int64: "int64_t",
    torch.uint8: "uint8_t", torch.float64: "double",
}  # fmt: skip


def build(key):
    source = Path(__file__).with_suffix(".cu")
    library = Path(tempfile.gettempdir()) / f"cub-{key}-{zlib.crc32(source.read_bytes())}.so"
    if not library.exists():
        flags = ["-O3", "-arch=native", "--shared", "-Xcompiler", "-fPIC", f"-DSORTED_TYPE={key}"]
        subprocess.run(["nvcc", *flags, source, "-o", library], check=True)
    return ctypes.CDLL(library)


with ThreadPoolExecutor() as pool:
    LIBRARIES = dict(zip(KEYS, pool.map(build, KEYS.values())))


def bench(w, rotation):
    """The inputs, the call and the sync, or None for a workload that CUB has no call for."""
    if w.op != "sort" or w.dtype not in KEYS or w.dim % len(w.shape) != len(w.shape) - 1:
        return None
    first, length = rotation[0][0], w.shape[-1]
    rows = first.numel() // length
    positions = torch.arange(length, dtype=torch.int32, device=w.device).repeat(rows)
    offsets = torch.arange(rows + 1, dtype=torch.int32, device=w.device) * length
    values, indices, size = torch.empty_like(first), torch.empty_like(positions), ctypes.c_size_t()

    def sort(scratch, keys):
        pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (keys, values, positions, indices, offsets)]
        status = LIBRARIES[w.dtype].sort_pairs(ctypes.c_void_p(scratch), ctypes.byref(size), *pointers, rows, length)
        assert status == 0, f"CUDA error {status}"

    sort(None, first)
    scratch = torch.empty(size.value, dtype=torch.uint8, device=w.device)
    sort(scratch.data_ptr(), first)
    assert torch.equal(values, first.sort().values), "CUB's result is wrong"
    return rotation, lambda keys: sort(scratch.data_ptr(), keys), lambda _: torch.cuda.synchronize()

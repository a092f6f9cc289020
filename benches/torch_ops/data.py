"""The inputs of the workloads."""

import math

import torch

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


class Workload:
    """A row of the benchmark's output."""

    def __init__(self, row, device):
        self.op, self.pattern, self.dtype, self.device = row["op"], row["data"], DTYPES[row["dtype"]], device
        self.shape = [int(length) for length in row["shape"].split("x")]
        self.dim, self.k = int(row["dim"] or -1), int(row["k"] or 0)

    def data(self, shape=None):
        """The workload's own data, or its pattern in another shape."""
        return generate(self.pattern, self.dtype, shape or self.shape, -1 if shape else self.dim, self.device)

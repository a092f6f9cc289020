#!/usr/bin/env python3
"""Rewrites the tables and charts in docs/ from the files in benches/results/."""

import csv
import re
import statistics
from pathlib import Path

import matplotlib.pyplot as plt

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
KEY = ("op", "shape", "dim", "k", "dtype", "data")
COPY_BYTES_PER_US = 2.97e6


def read(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def timings(name):
    """For each workload, its lines by `variant` or, for ours, by device."""
    rows = {}
    for line in read(HERE / "results" / f"{name}.csv"):
        variant = line["device"] if line["variant"] == "ours" else line["variant"]
        if line["device"] != "wgpu" or line["variant"] == "ours":
            rows.setdefault(tuple(line[column] for column in KEY), {}).setdefault(variant, line)
    return rows


def us(lines, variant):
    return float(lines[variant]["us"]) if variant in lines else None


def number(value, suffix=""):
    if value is None:
        return ""
    return (f"{value:,.0f}" if value >= 10 else f"{value:.1f}") + suffix


def ratio(theirs, ours):
    return number(theirs / ours, "x") if theirs and ours else ""


def label(key, with_data=True):
    op, shape, dim, k, dtype, data = key
    details = [f"dim {dim}" if dim and int(dim) < shape.count("x") else "", k and f"k={k}", dtype * (dtype != "f32")]
    return " ".join(filter(None, [op, shape, *details, data * (with_data and data != "normal")]))


def table(header, rows):
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def gpu_table():
    stated = {tuple(row[column] for column in KEY): row for row in read(HERE / "workloads.csv")}
    rows, measured = [], timings("h100")
    for key in stated:
        lines = measured.get(key, {})
        if "cuda" not in lines:
            rows.append([label(key), *[""] * 9])
            continue
        ours, line = us(lines, "cuda"), lines["cuda"]
        # With beta zero, the input matrix is not read.
        moved = int(line["bytes"]) / (2 if key[0] == "addr_beta0" else 1)
        rows.append([
            label(key), number(ours), number(us(lines, "torch")), ratio(us(lines, "torch"), ours),
            stated[key]["h100_target_x"], ratio(us(lines, "cub"), ours), ratio(us(lines, "jax"), ours),
            number(us(lines, "wgpu")), f"{moved / ours / COPY_BYTES_PER_US:.0%}",
            number(int(line["scratch_bytes"]) / 1e6),
        ])  # fmt: skip
    header = ["Workload", "CUDA µs", "PyTorch µs", "vs PyTorch", "Target", "vs CUB", "vs JAX"]
    return table([*header, "wgpu µs", "Bandwidth", "Scratch MB"], rows)


def summary():
    families = {}
    for key, lines in timings("h100").items():
        family = {"addr_beta0": "addr", "kthvalue": "median", "var_mean": "moments"}.get(key[0], key[0])
        if "cuda" in lines:
            families.setdefault(family, []).append(us(lines, "torch") / us(lines, "cuda"))
    core = [x for op in ("sort", "topk", "mode", "addr", "lu_unpack", "unique_compact") for x in families[op]]
    groups = {**{op: ratios for op, ratios in sorted(families.items()) if len(ratios) > 1}, "**The six core ops**": core}
    rows = [
        [op, str(len(ratios)), *(number(f(ratios), "x") for f in (statistics.geometric_mean, min, max))]
        for op, ratios in groups.items()
    ]
    return table(["Op", "Rows", "Geometric mean", "Worst", "Best"], rows)


def variants():
    rows = [
        [label(key), name, number(us(lines, "cuda")), number(us(lines, name))]
        for key, lines in sorted(timings("h100").items())
        for name in lines
        if name not in ("cuda", "wgpu", "torch", "cub", "jax")
    ]
    default = timings("h100")
    for key, lines in sorted(timings("h100-i64").items()):
        rows.append([label(key), "i64 indices", number(us(default[key], "cuda")), number(us(lines, "cuda"))])
    return table(["Workload", "Form", "As above, µs", "This form, µs"], rows)


def pattern_table(name, device):
    shapes = {}
    for key, lines in timings(name).items():
        cell = " / ".join(number(us(lines, variant)) for variant in (device, "torch") if variant in lines)
        shapes.setdefault(label(key, with_data=False), {})[key[-1]] = cell
    names = sorted(shapes)
    return table(["Data", *names], [[data, *(shapes[name].get(data, "") for name in names)] for data in shapes[names[0]]])


def patterns():
    return pattern_table("h100-patterns", "cuda")


def cpu_patterns():
    return pattern_table("cpu-patterns", "flex")


def cpu_table():
    measured, alone, rows = timings("cpu"), timings("cpu-one-thread"), []
    for key, lines in measured.items():
        ours = us(lines, "flex")
        peers = [ratio(us(lines, peer), ours) for peer in ("torch", "numpy", "stock")]
        scaling = ratio(us(alone.get(key, {}), "flex"), ours)
        rows.append([label(key), number(ours), number(us(lines, "torch")), *peers, ratio(ours, us(lines, "copy")), scaling])
    mean = statistics.geometric_mean(us(lines, "torch") / us(lines, "flex") for lines in measured.values())
    rows.append([f"**Geometric mean of {len(rows)}**", "", "", number(mean, "x"), *[""] * 4])
    header = ["Workload", "Flex µs", "PyTorch µs", "vs PyTorch", "vs NumPy", "vs stock Burn"]
    return table([*header, "Time over a copy", "vs one thread"], rows)


def cpu_compaction():
    peers = ("flex", "torch", "dgl")
    rows = [[label(key), *(number(us(lines, peer)) for peer in peers)] for key, lines in timings("cpu-dgl").items()]
    return table(["Workload", "Flex µs", "PyTorch µs", "DGL µs"], rows)


def cpu_tiny():
    return table(["Workload", "Flex µs"], [[label(key), number(us(lines, "flex"))] for key, lines in timings("cpu-tiny").items()])


def spread(name, device):
    """The random workloads that take PyTorch over 50 µs: how they fare, and the worst of each op that loses."""
    measured = {key: lines for key, lines in timings(name).items() if (us(lines, "torch") or 0) > 50}
    ratios = {key: us(lines, "torch") / us(lines, device) for key, lines in measured.items()}
    cuts = statistics.quantiles(ratios.values(), n=20, method="inclusive")
    marks = [min(ratios.values()), *(cuts[at] for at in (0, 4, 9, 14, 18)), max(ratios.values())]
    losses = {}
    for key in sorted(ratios, key=ratios.get):
        if ratios[key] < 1:
            losses.setdefault(key[0], []).append(key)
    counts = [str(len(ratios)), str(sum(map(len, losses.values())))]
    header = ["Rows", "Slower", "Worst", "5%", "25%", "Median", "75%", "95%", "Best"]
    worst = [
        [label(key), number(us(measured[key], device)), number(us(measured[key], "torch")), str(len(rest) + 1)]
        for key, *rest in losses.values()
    ]
    overall = table(header, [[*counts, *(number(mark, "x") for mark in marks)]])
    return overall + "\n\n" + table(["An op's worst loss", "Ours, µs", "PyTorch, µs", "The op's losses"], worst)


def cliffs():
    return spread("h100-cliffs", "cuda")


def cpu_cliffs():
    return spread("cpu-cliffs", "flex")


def cpu_cliffs_two_cores():
    return spread("cpu-cliffs-two-cores", "flex")


def tenfold():
    measured, rows = timings("h100-tenfold"), []
    keys = [tuple(row[column] for column in KEY) for row in read(HERE / "tenfold.csv")]
    for small, large in zip(keys[::2], keys[1::2]):
        scratch = [int(measured[key]["cuda"]["scratch_bytes"]) for key in (large, small)]
        times = ratio(us(measured[large], "cuda"), us(measured[small], "cuda"))
        rows.append([label(large), number(us(measured[large], "cuda")), times, ratio(*scratch) if min(scratch) > 1e3 else ""])
    return table(["Workload", "CUDA µs", "Time over that of a tenth", "Scratch over that of a tenth"], rows)


def speed_chart():
    """The rows that stock Burn was timed on, on both devices."""
    gpu, cpu = timings("h100"), timings("cpu")
    keys = [key for key, lines in gpu.items() if "stock" in lines and key[0] in ("sort", "topk", "median")]
    figure, panels = plt.subplots(1, 2, figsize=(11, 0.62 * len(keys) + 1.3), sharey=True, layout="constrained")
    for axes, rows, device, title in zip(panels, (gpu, cpu), ("cuda", "flex"), ("H100, through CUDA", "16 Xeon cores, on Flex")):
        bars = {device: ("burn-extra-ops", "#d9480f"), "torch": ("PyTorch", "#4c6ef5"), "stock": ("stock Burn", "#adb5bd")}
        for place, (variant, (name, colour)) in enumerate(bars.items()):
            times = [us(rows[key], variant) for key in keys]
            drawn = axes.barh([row + 0.27 * (place - 1) for row in range(len(keys))], times, 0.26, color=colour, label=name, log=True)
            axes.bar_label(drawn, map(number, times), padding=2, fontsize=8)
        axes.set(title=title, xlabel="µs a call (log scale, shorter is better)", xmargin=0.16)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(keys)), map(label, keys))
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(DOCS / "speed.png", dpi=90)


def sweeps_chart():
    points = [(op, *map(int, shape.split("x")), int(k or 0), lines) for (op, shape, _, k, *_), lines in timings("h100-sweeps").items()]

    def plot(axes, series, variant, name, style="o-"):
        x, y = zip(*sorted((x, us(lines, variant) * scale) for x, scale, lines in series))
        axes.loglog(x, y, style, label=name, markersize=4)

    figure, (by_len, by_k, by_batch) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
    sorts = [(n, 1e6 / (rows * n), lines) for op, rows, n, _, lines in points if op == "sort" and n != 2000]
    ks = [(k, 1, lines) for op, _, n, k, lines in points if op == "topk" and n != 2000]
    whole = next(lines for op, rows, n, _, lines in points if (op, rows, n) == ("sort", 256, 65536))

    def batches(wanted):
        return [(rows, 1, lines) for op, rows, n, _, lines in points if op == wanted and n == 2000]

    for axes, series in ((by_len, sorts), (by_k, ks), (by_batch, batches("topk"))):
        plot(axes, series, "cuda", "burn-extra-ops")
        plot(axes, series, "torch", "PyTorch")
    plot(by_k, [(k, 1, whole) for k, *_ in ks], "cuda", "our full sort", ":")
    plot(by_batch, batches("sort"), "cuda", "our full sort", ":")
    by_len.set(title="Sort of 2²⁶ f32", xlabel="row length", ylabel="ps per element")
    by_k.set(title="Top-k of 256 x 65,536 f32", xlabel="k", ylabel="µs")
    by_batch.set(title="Top-32 of rows of 2,000 f32", xlabel="rows", ylabel="µs")
    for axes in figure.axes:
        axes.legend()
        axes.grid(alpha=0.3)
    figure.savefig(DOCS / "sweeps.png", dpi=80)


PAGES = {
    "benchmarks.md": (summary, gpu_table, variants, patterns, cliffs, tenfold),
    "benchmarks-cpu.md": (cpu_table, cpu_compaction, cpu_patterns, cpu_tiny, cpu_cliffs, cpu_cliffs_two_cores),
}
for name, makers in PAGES.items():
    page = (DOCS / name).read_text(encoding="utf-8")
    for make in makers:
        page, count = re.subn(rf"(<!-- {make.__name__} -->\n).*?(<!-- end -->)", rf"\1{make()}\n\2", page, flags=re.S)
        assert count == 1, make.__name__
    (DOCS / name).write_text(page, encoding="utf-8")
sweeps_chart()
speed_chart()

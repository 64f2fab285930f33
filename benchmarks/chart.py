"""Draw the last race's ratios for the README: `python -m benchmarks.chart`."""

import json

from matplotlib.figure import Figure

from benchmarks.install import PROJECT
from benchmarks.recipes import CACHE
from benchmarks.table import ours_and_theirs
from lineal.report.style import COLOURS


def main():
    bars = []
    for result in json.loads((CACHE / "race.json").read_text()):
        ours, peer = ours_and_theirs(result)
        ratio = peer["accurate"]["seconds"] / ours["accurate"]["seconds"]
        bars.append((ratio, f"{result['workload']}  ({result['shape']})", peer["library"]))
    ratios, names, peers = zip(*sorted(bars), strict=True)
    figure = Figure(figsize=(8, 0.27 * len(bars) + 0.8), layout="constrained")
    axes = figure.subplots()
    drawn = axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color=COLOURS[0])
    labels = [f"{ratio:.1f}x  {peer}" for ratio, peer in zip(ratios, peers, strict=True)]
    axes.bar_label(drawn, labels, padding=4, fontsize=9)
    axes.set(xscale="log", xlim=(1, 4 * max(ratios)), ymargin=0.01)
    axes.set_xticks([1, 2, 5, 10, 20, 50], ["1x", "2x", "5x", "10x", "20x", "50x"])
    axes.set_xlabel("Times faster than the fastest peer, at equal accuracy")
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PROJECT / "docs" / "images" / "speed.png", dpi=110)


if __name__ == "__main__":
    main()

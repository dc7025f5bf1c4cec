"""Draws docs/copies.svg from the copy benchmark's output: plot_copies.py CSV. Needs matplotlib."""

import csv
import sys
from pathlib import Path

import matplotlib.pyplot as plt

COPIES = ["upload f32", "upload f64 as f32", "download f32 as f64"]
SERIES = [
    ("bus_us", "pinned f32 (the bus)", "#888888", "--"),
    ("ours_us", "device-repr", "#1f77b4", "-"),
    ("cudarc_us", "cudarc", "#d95f02", "-"),
]


def main(results: Path) -> None:
    rows = list(csv.DictReader(results.read_text().split("\n\n")[0].splitlines()))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "copies"})
    figure, panels = plt.subplots(1, len(COPIES), figsize=(10, 3.2), sharey=True, layout="tight")
    for copy, panel in zip(COPIES, panels):
        own = [row for row in rows if row["copy"] == copy]
        sizes = [int(row["elements"]) for row in own]
        for column, label, colour, line in SERIES:
            rates = [4e-3 * size / float(row[column]) for size, row in zip(sizes, own)]
            panel.plot(sizes, rates, line, color=colour, label=label)
        panel.set(title=copy, xscale="log", xlabel="elements")
        panel.set_xticks([2**10, 2**16, 2**22, 2**28], ["1 Ki", "64 Ki", "4 Mi", "256 Mi"])
        panel.minorticks_off()
    panels[0].set_ylabel("GB/s of f32")
    panels[0].legend(frameon=False)
    out = Path(__file__).resolve().parent.parent / "docs/copies.svg"
    figure.savefig(out, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Each SNP's own association with the trait, along the genome."""

from __future__ import annotations

import numpy as np

from gpumdr.reporting.figures.chromosomes import Genome
from gpumdr.reporting.figures.style import INK, MARKS, Plot, shortened
from gpumdr.reporting.loci import confirmed, group_hits
from gpumdr.results.tables import ResultTables

SHADES = ("#3d5a73", "#9db4c6")
MOST_NAMES = 6


def draw_manhattan(result: ResultTables, order: int) -> Plot:
    summary = result.summary
    points = {each["chr"]: each for each in summary["single_snps"]}
    x = {name: np.array(each["x"], float) for name, each in points.items()}
    figure = Plot(figsize=(9, 2.9), layout="constrained")
    axes = figure.subplots()
    genome = None
    if len(points) > 1:
        if "0" in x:
            # SNPs without a position are numbered, and get the room of an average chromosome.
            x["0"] *= np.mean([np.ptp(its) for name, its in x.items() if name != "0"]) / x["0"].max()
        names = {name: "unplaced" if name == "0" else name for name in sorted(x, key=lambda name: name == "0")}
        genome = Genome({shown: (x[name].min(), x[name].max()) for name, shown in names.items()}, 8.3)
        x = {name: genome.at([shown], x[name]) for name, shown in names.items()}
        genome.label(axes.xaxis)
        axes.set_xlim(0, genome.edges[-1])
    elif "0" in x:
        axes.set_xlabel("SNP, in the order of the input")
    else:
        x = {name: its / 1e6 for name, its in x.items()}
        axes.set_xlabel(f"Chromosome {shortened(*x)} (Mb)")
    heights = np.concatenate([points[name]["minus_log10_p"] for name in x])
    shades = np.concatenate([[SHADES[index % 2]] * len(its) for index, its in enumerate(x.values())])
    many = len(heights) > 500
    axes.scatter(np.concatenate([*x.values()]), heights, 7 if many else 14, shades, linewidths=0, rasterized=many)

    line = -np.log10(summary["alpha"] / summary["snps"])
    axes.axhline(line, color=INK, linestyle="--", linewidth=0.8, label=f"p = {summary['alpha']:g} / number of SNPs")
    peaks = sorted(((max(each["minus_log10_p"]), name) for name, each in points.items()), reverse=True)
    named: list[np.ndarray] = []
    label_size = np.array([0.09 * np.ptp(axes.get_xlim()), 0.07 * heights.max()])
    for height, name in peaks[:MOST_NAMES]:
        peak = np.array([x[name][np.argmax(points[name]["minus_log10_p"])], height])
        if height > line and all((abs(peak - other) > label_size).any() for other in named):
            look: dict = {"textcoords": "offset points", "ha": "center", "size": 7}
            axes.annotate(shortened(points[name]["best"]), tuple(peak), (0, 4), **look)
            named.append(peak)

    leads = [
        (group.best[f"chr{place}"], group.best[f"pos{place}"], group.best[f"minus_log10_p{place}"])
        for group in confirmed(group_hits(result, order))
        for place in range(1, order + 1)
    ]
    if leads := [lead for lead in leads if lead[0] in points and lead[0] != "0" and lead[1]]:
        chromosomes, positions, alone = zip(*leads, strict=True)
        where = genome.at(chromosomes, positions) if genome else np.array(positions) / 1e6
        colour = MARKS["significant"].colour
        axes.scatter(where, alone, 26, colour, marker="D", edgecolors="white", linewidths=0.6, label="SNP of a finding")
    axes.set(ylim=(0, 1.12 * max(heights.max(), line)), ylabel="−log₁₀ p of the single SNP")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    return figure

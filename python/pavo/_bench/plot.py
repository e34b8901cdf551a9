"""Results as a picture: each case's share of the roofline, beside its fastest peer's."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from pavo._bench import report
from pavo._bench.measure import Card, Result

_BAR = 0.38


def draw(results: Sequence[Result], card: Card, path: Path) -> None:
    groups = report.by_group(results)
    heights = [len(members) + 1 for members in groups.values()]
    figure = Figure(figsize=(9, 0.3 * sum(heights) + 0.4 * len(groups) + 1), layout="constrained")
    panels = figure.subplots(len(groups), squeeze=False, sharex=True, height_ratios=heights)[:, 0]
    for panel, (name, members) in zip(panels, groups.items(), strict=True):
        rows = range(len(members))
        ours = [100 * report.roofline_share(each, card) for each in members]
        peers = [share / each.ratio for share, each in zip(ours, members, strict=True)]
        bars = panel.barh([y - _BAR / 2 for y in rows], ours, _BAR, color="#1667b1", label="Pavo")
        panel.barh([y + _BAR / 2 for y in rows], peers, _BAR, color="#b8b8b8", label="fastest peer")
        labels = ["wrong" if each.fault else f"{each.ratio:.2f}x" for each in members]
        panel.bar_label(bars, labels, padding=3, fontsize=8)
        panel.set_yticks(rows, [each.case.name for each in members], fontsize=8)
        panel.set(xlim=(0, 105), ylim=(len(members) - 0.5, -0.5))
        panel.spines[["top", "right"]].set_visible(False)
        mean = report.geometric_mean(members)
        panel.set_title(name + (f": {mean:.3f}x" if mean else ""), loc="left", fontsize=10)
    panels[-1].set_xlabel(f"% of the roofline of an {card.name}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    figure.savefig(path, dpi=120)

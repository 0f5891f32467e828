"""Pictures of the formulas and of experiments. Each function returns a Matplotlib Figure."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from searchstore.errors import InputError
from searchstore.evaluation.experiment import Evaluation, Tuning
from searchstore.extras import extra
from searchstore.models import BM25, describe

with extra("plot"):
    from matplotlib.figure import Figure


def saturation(k1s: Sequence[float] = (0.5, 1.2, 2, 5)) -> Figure:
    figure, axes = _axes("Repeats of a term saturate in BM25", "term frequency", "score, relative to one occurrence")
    tf = np.linspace(0.01, 20, 400)
    for k1 in k1s:
        axes.plot(tf, BM25(k1=k1).gain(tf, 1, 1), label=f"BM25, k1 = {k1:g}")
    axes.set(xlim=(0, 20), ylim=(0, 1.3 * max(BM25(k1=k1).gain(20, 1, 1) for k1 in k1s)), xticks=range(0, 21, 2))
    axes.plot(tf, tf, "--", color="0.35", label="TF-IDF")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def length_normalization(bs: Sequence[float] = (0, 0.25, 0.5, 0.75, 1)) -> Figure:
    figure, axes = _axes(
        "b holds long documents back", "length / average length", "score, relative to an average document"
    )
    length = np.linspace(0.05, 4, 400)
    for b in bs:
        axes.plot(length, BM25(b=b).gain(1, length, 1), label=f"b = {b:g}")
    axes.set(xlim=(0, 4), ylim=(0, None))
    axes.legend(frameon=False)
    return figure


def tuning_grid(tuning: Tuning) -> Figure:
    figure, axes = _axes(f"{tuning.metric} by k1 and b", "b", "k1")
    k1s, bs = (sorted(set(each)) for each in zip(*tuning.grid, strict=True))
    values = np.array([[tuning.grid[k1, b] for b in bs] for k1 in k1s])
    image = axes.imshow(values, origin="lower", aspect="auto", cmap="viridis")
    for (row, column), value in np.ndenumerate(values):
        best = (k1s[row], bs[column]) == (tuning.model.k1, tuning.model.b)
        color = "black" if image.norm(value) > 0.6 else "white"
        axes.text(column, row, f"{value:.3f}", ha="center", va="center", color=color, weight="bold" if best else None)
    axes.set_xticks(range(len(bs)), [f"{b:g}" for b in bs])
    axes.set_yticks(range(len(k1s)), [f"{k1:g}" for k1 in k1s])
    axes.grid(False)
    figure.colorbar(image)
    return figure


def precision_recall(evaluations: Sequence[Evaluation]) -> Figure:
    figure, axes = _axes("Precision against recall", "recall", "interpolated precision")
    for evaluation in evaluations:
        axes.plot(
            np.linspace(0, 1, 11), evaluation.precision_at_recall, "o-", label=describe(evaluation.model), clip_on=False
        )
    axes.set(xlim=(0, 1), ylim=(0, 1.05))
    axes.legend(frameon=False)
    return figure


def save(figure: Figure, path: str | Path) -> None:
    if Path(path).suffix.lower() not in (".png", ".svg"):
        raise InputError(f"a plot is written as .png or .svg, not as {path}")
    try:
        figure.savefig(path, dpi=110)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _axes(title: str, x: str, y: str) -> tuple[Figure, Any]:
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes

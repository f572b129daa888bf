"""Charts that several sections share, as images that live inside the page."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pdm_core.search import Searched

BLUE, RED, GREY = "#1f5fa8", "#c0392b", "#8a96a3"
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a $ in a user's name is not a formula
}


def panels(
    count: int, columns: int, size: tuple[float, float], sharex: bool = False
) -> tuple[Figure, list[Axes]]:
    """A grid of `count` axes, each of `size` inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    with matplotlib.rc_context(STYLE):
        axes = list(figure.subplots(rows, columns, squeeze=False, sharex=sharex).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def embed(figure: Figure, description: str) -> Markup:
    image = io.BytesIO()
    with matplotlib.rc_context(STYLE):
        figure.savefig(image, format="png", dpi=130)
    return Markup('<img alt="{}" width="{}" src="data:image/png;base64,{}">').format(
        description, round(figure.get_figwidth() * 96), base64.b64encode(image.getvalue()).decode()
    )


def draw_matrix(
    axes: Axes,
    shades: np.ndarray,
    texts: Sequence[Sequence[str]],
    names: Sequence[str],
    signed: bool,
) -> None:
    """A square matrix with shades in [0, 1], or [-1, 1] if signed, and a text in each cell."""
    axes.imshow(shades, cmap="RdBu_r" if signed else "Blues", vmin=-1 if signed else 0, vmax=1)
    slant: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    is_long = max(map(len, names)) > 7 or len(names) > 8
    axes.set_xticks(range(len(names)), names, parse_math=False, **(slant if is_long else {}))
    axes.set_yticks(range(len(names)), names, parse_math=False)
    for (row, column), shade in np.ndenumerate(shades):
        if text := texts[row][column]:
            colour = "white" if abs(shade) > 0.6 else "black"
            axes.text(
                column, row, text, ha="center", va="center", color=colour, size=8, in_layout=False
            )


def confusion_matrices(counts: Mapping[str, np.ndarray], classes: Sequence[str]) -> Markup:
    """A panel for each title; cells are shaded by their share of the true class."""
    side = max(3.2, 2.2 + 0.22 * len(classes))
    figure, grid = panels(len(counts), max(1, int(11.5 // side)), (side, side))
    for axes, (title, matrix) in zip(grid, counts.items(), strict=True):
        shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
        texts = [[str(count) if count else "" for count in row] for row in matrix]
        draw_matrix(axes, shares, texts, classes, signed=False)
        axes.set(title=title, xlabel="predicted", ylabel="true")
    return embed(figure, "Confusion matrices")


def search_progress(searches: Mapping[str, Searched[Any]], fitness_name: str) -> Markup:
    """A panel for each title: every new candidate by generation, and the best so far."""
    figure, grid = panels(len(searches), 3, (5.0, 2.8))
    for axes, (title, searched) in zip(grid, searches.items(), strict=True):
        values = [list(round_.fitness.values()) for round_ in searched.rounds]
        numbers = np.arange(1, len(values) + 1)
        spread = np.repeat(numbers, [len(each) for each in values])
        axes.plot(spread, np.concatenate(values), ".", color=GREY, label="candidates")
        record = np.maximum.accumulate([max(each) for each in values])
        axes.plot(numbers, record, "o-", color=BLUE, label="best so far")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(title=title, xlabel="generation", ylabel=fitness_name)
    grid[0].legend(frameon=False, fontsize=8)
    return embed(figure, "Search progress")

"""The plots of a staging fit, as `fit.plot`."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from pydta.arrays import Array
from pydta.document.percent import in_figure
from pydta.errors import InputError, check_choice
from pydta.models.bayesian.plots import PriorPlots
from pydta.models.staging.fit import StagingFit
from pydta.models.staging.measures import outcome_cells
from pydta.models.staging.point import KINDS, Prevalence
from pydta.plots import style
from pydta.plots.methods import Plots
from pydta.plots.style import Panels, literal
from pydta.report.terms import label_words

MOST_STUDIES = 200
_TITLES = {
    "typical": "Typical study",
    "averaged": "Mean over studies",
    "pooled": "Raw pooled counts",
}
_OUTCOMES = {
    "under": ("Understaged", style.BLUE),
    "correct": ("Correct", style.PALE),
    "over": ("Overstaged", style.ORANGE),
    "unstaged": ("No stage", style.GREY),
}


class StagingPlots(Plots[StagingFit]):
    def heatmap(self, kind: str | None = None, ax: Axes | Panels | None = None) -> Axes | Figure:
        """One matrix with its intervals. By default all three, or the typical on a single `ax`."""
        single = isinstance(ax, Axes)
        kinds = [kind or "typical"] if kind or single else list(KINDS)
        check_choice("kind", kinds[0], KINDS)
        cell = 0.75 if len(kinds) == 1 else 0.48
        width, height = (cell * max(len(side), 3) for side in (self.fit.stages, self.fit.results))
        given = [ax] if isinstance(ax, Axes) else ax
        with style.panels(given, [width] * len(kinds), [0.85 * height], 0.3) as axes:
            for each, panel in zip(kinds, axes, strict=True):
                self._matrix(panel, each, limits=len(kinds) == 1)
            axes[0].set_yticks(
                range(len(self.fit.results)), [literal(r, 16) for r in self.fit.results]
            )
            axes[0].set_ylabel("Test result")
            # Upright names of stages push the axis's label down.
            names = [label for label in axes[0].get_xticklabels() if label.get_rotation()]
            drop = max((0.65 * style.SIZE * len(name.get_text()) for name in names), default=0)
            style.footnote(axes[0], [self._place], drop=drop)
        return axes[0] if len(kinds) == 1 else style.figure_of(axes[0])

    def accuracy(
        self, kind: str = "typical", prevalence: Prevalence = None, ax: Axes | None = None
    ) -> Axes:
        """Understaging, correct staging and overstaging as stacked bars."""
        table = self.fit.outcomes(kind, prevalence)
        names = list(next(iter(table.values())))
        shares = np.array([[row[name].estimate for name in names] for row in table.values()])
        with style.panel(ax, 4.2, 0.38 * len(table)) as ax:
            _bars(ax, shares, [_OUTCOMES[name][1] for name in names])
            for y, (row, outcomes) in enumerate(zip(shares, table.values(), strict=True)):
                for name, share, end in zip(names, row, row.cumsum(), strict=True):
                    if share >= 0.07:
                        whole = name == "correct" and share > 0.35
                        text = in_figure(format(outcomes[name] if whole else share, ".2f"))
                        ink = style.INK if name == "correct" else "white"
                        ax.text(end - share / 2, y, text, ha="center", va="center", color=ink)
            ax.set_yticks(range(len(table)), [literal(stage, 20) for stage in table])
            ax.set(xlabel="Probability", ylabel="True stage", title=_TITLES[kind])
            style.legend(ax, [(_OUTCOMES[n][0], Patch(color=_OUTCOMES[n][1])) for n in names])
            weights = zip(self.fit.stages, self.fit.weights(prevalence), strict=True)
            mix = ", ".join(f"{stage}: {in_figure(f'{weight:.2f}')}" for stage, weight in weights)
            style.footnote(ax, [f"Overall is at the prevalence {mix}.", self._place])
        return ax

    def studies(self, ax: Panels | None = None) -> Figure:
        """Each study's observed results, one panel a true stage, above the typical study's."""
        fit, tables = self.fit, self.fit.tables
        if len(tables) > MOST_STUDIES:
            raise InputError(f"This plot takes up to {MOST_STUDIES} studies. Use the heat map.")
        totals = tables.counts.sum(axis=1)
        observed = tables.counts / np.maximum(totals, 1)[:, None]
        typical = fit.matrix("typical").values
        shares = np.concatenate([observed, [0 * typical, typical]])
        if tables.scale.matched:
            cells = outcome_cells(tables.scale.side)
            shares = np.einsum("irs,crs->ics", shares, np.array(list(cells.values())))
            key = [_OUTCOMES[name] for name in cells]
        else:
            shades = mpl.colormaps["cividis"](np.linspace(0.05, 0.95, len(fit.results)))
            key = list(zip(fit.results, map(mpl.colors.to_hex, shades), strict=True))
        with style.panels(ax, [1.3] * len(fit.stages), [0.17 * len(shares) + 0.2], 0.5) as axes:
            for stage, panel in enumerate(axes):
                _bars(panel, shares[:, :, stage], [colour for _, colour in key])
                for y, total in enumerate(totals[:, stage]):
                    panel.text(1.03, y, f"{total:,}", va="center", size=7, color=style.GREY)
                panel.set(xticks=[0, 0.5, 1], yticks=[], xlabel="Proportion")
                panel.set_title(literal(f"True {fit.stages[stage]}", 16))
            labels = [*(literal(label, 30, 1) for label in tables.labels), _TITLES["typical"]]
            axes[0].set_yticks([*range(len(tables)), len(tables) + 1], labels)
            style.legend(axes[-1], [(name, Patch(color=colour)) for name, colour in key], 26)
            style.footnote(axes[0], ["Beside each bar is the number of participants.", self._place])
        return style.figure_of(axes[0])

    @property
    def _place(self) -> str:
        return f"Model estimates are at {label_words(self.fit.values)}." if self.fit.values else ""

    def _matrix(self, ax: Axes, kind: str, limits: bool) -> None:
        matrix, stages = self.fit.matrix(kind), self.fit.stages
        ax.imshow(matrix.values, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (result, stage), value in np.ndenumerate(matrix.values):
            text = "n/a" if np.isnan(value) else "<0.01" if 0 < value < 0.005 else f"{value:.2f}"
            if limits and not np.isnan(value):
                cell = matrix.cell(result, stage)
                text += f"\n{cell.lower:.2f}–{cell.upper:.2f}"
            text = in_figure(text)
            ink = "white" if value > 0.6 else style.INK
            ax.text(stage, result, text, ha="center", va="center", color=ink)
        for result, stage in np.argwhere(self.fit.tables.scale.side == 0):
            corner = (stage - 0.5, result - 0.5)
            ax.add_patch(Rectangle(corner, 1, 1, fill=False, ec=style.INK, lw=0.8, clip_on=False))
        long = max(map(len, stages)) > (11 if limits else 7)
        names = [literal(stage, 20, 1) for stage in stages]
        ax.set_xticks(range(len(stages)), names, rotation=90 if long else 0)
        ax.set(yticks=[], xlabel="True stage", title=_TITLES[kind])
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)


def _bars(ax: Axes, shares: Array, colours: Sequence[str]) -> None:
    """One stacked bar a row of `shares`, from the top down."""
    shares = np.nan_to_num(shares)
    for share, end, colour in zip(shares.T, shares.cumsum(axis=1).T, colours, strict=True):
        drawn = np.flatnonzero(share)
        ax.barh(drawn, share[drawn], 0.78, (end - share)[drawn], color=colour, linewidth=0)
    ax.set(xlim=(0, 1), ylim=(len(shares) - 0.4, -0.6))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


class BayesStagingPlots(StagingPlots, PriorPlots[StagingFit]):
    """The same, with `priors`."""

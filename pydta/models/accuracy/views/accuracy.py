"""The views of a fit. Those that need matplotlib are imported when they are asked for."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from pydta.document.blocks import Document, Section, Table
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.views import methods
from pydta.models.accuracy.views import summary as fit_summary
from pydta.models.views import PlainViews

F = TypeVar("F", bound=AccuracyFit, covariant=True)


class AccuracyViews(PlainViews[F]):
    takes = ("prevalence", "by")

    def summary(self) -> Document:
        return fit_summary.summary(self.result)

    def own_content(self) -> Mapping[str, object]:
        return fit_summary.content(self.result)

    def tables(self, prevalence: Sequence[float] = ()) -> dict[str, Table]:
        from pydta.models.accuracy.views.tables import tables

        return tables(self.result, prevalence)

    def covariates(self) -> Sequence[str]:
        return list(self.result.point.values)

    def methods(self) -> str:
        return methods.methods(self.result, self.terms_text())

    def report(self, prevalence: Sequence[float] = (), by: str | None = None) -> Document:
        from pydta.models.accuracy.views.report import report

        return report(self, prevalence, by)

    def terms_text(self) -> str:
        return methods.covariate_text(self.result)

    def covariate_sections(self) -> list[Section]:
        return []

    def has_own_covariates(self) -> bool:
        """Whether the summary is at values that participants have, and whole studies do not."""
        return False

    def is_slow_to_refit(self) -> bool:
        return self.result.point.is_posterior

"""What a methods paragraph says of the ranking, inconsistency and direct evidence of a network."""

from pydta.document.lists import in_words
from pydta.inference.informed.wording import prior_text
from pydta.inference.methods import INTERVAL_NAMES
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.graph import Network
from pydta.models.accuracy.network.direct import FEWEST_STUDIES
from pydta.models.accuracy.network.inconsistency import EXCEEDANCES, METHOD, REPLICATES, is_testable
from pydta.models.accuracy.network.ranking import DRAWS
from pydta.report.methods import interval_meaning


def network_text(fit: AccuracyFit) -> str:
    if (network := Network.of_many(fit)) is None:
        return ""
    return " ".join(filter(None, [_ranking(fit), _inconsistency(fit, network), _direct(fit)]))


def _ranking(fit: AccuracyFit) -> str:
    if not all(each is None or each.defined for point in fit.points for each in point.exact):
        return ""
    if fit.ci == "informed" or fit.point.is_posterior:
        source = "each draw from the posterior"
    elif fit.ci == "bootstrap":
        source = "each bootstrap replicate"
    else:
        law = "Student's t" if fit.ci in ("t", "adjusted") and fit.estimation.varies else "normal"
        source = f"each of {DRAWS:,} draws from the estimates' multivariate {law} distribution"
    return (
        "Tests were ranked by Youden's index (sensitivity + specificity − 1), and given a "
        f"superiority index, in {source}; we give the medians and percentile limits."
    )


def _inconsistency(fit: AccuracyFit, network: Network) -> str:
    if not is_testable(fit, network):
        return ""
    return f"{METHOD}, which stopped at {REPLICATES} replicates or once {EXCEEDANCES} exceeded it."


def _direct(fit: AccuracyFit) -> str:
    if not (fits := list(fit.direct_fits.values())):
        return ""
    text = (
        "For direct evidence, the model was refitted to each pair of tests in the studies that "
        f"gave both, if there were at least {FEWEST_STUDIES}."
    )
    # The default interval depends on the number of studies, which is smaller for a pair.
    if others := [each for each in fits if each.ci != fit.ci]:
        kinds = in_words(dict.fromkeys(INTERVAL_NAMES[each.ci] for each in others))
        text += f" Of those {len(fits)} fits, {len(others)} had {kinds} intervals"
        text += interval_meaning(others[0].ci)
    informed = (each.informed_sample for each in others if each.ci == "informed")
    if sample := next(informed, None):
        text += f" Those are equal-tailed limits of a posterior. {prior_text(sample)}"
    return text

"""How many patients a validation needs, for a 95% interval that reaches `margin` either way."""

from math import ceil

Z = 1.96
HIGHEST = 0.95  # a score above it is planned for as this, since the formulas tend to 0 patients


def for_auc(auc: float, prevalence: float, margin: float) -> int:
    """From the variance of Hanley and McNeil, Radiology 1982;143:29."""
    auc = min(max(auc, 0.5), HIGHEST)
    cases, controls = auc / (2 - auc) - auc**2, 2 * auc**2 / (1 + auc) - auc**2
    # The variance is (constant + slope * n) / (n² * prevalence * (1 - prevalence)).
    constant = auc * (1 - auc) - cases - controls
    slope = prevalence * cases + (1 - prevalence) * controls
    wanted = (margin / Z) ** 2 * prevalence * (1 - prevalence)
    return ceil((slope + (slope**2 + 4 * wanted * constant) ** 0.5) / (2 * wanted))


def for_recall(recall: float, prevalence: float, margin: float) -> int:
    """For a class of that prevalence: Buderer, Academic Emergency Medicine 1996;3:895."""
    recall = min(max(recall, 1 - HIGHEST), HIGHEST)
    return ceil((Z / margin) ** 2 * recall * (1 - recall) / prevalence)


def for_r2(r2: float, margin: float) -> int:
    """Archer and others, Statistics in Medicine 2021;40:133."""
    r2 = min(max(r2, 0.1), 0.8)  # towards either end, the formula tends to 0 patients
    return ceil(4 * r2 * (1 - r2) ** 2 * (Z / margin) ** 2)

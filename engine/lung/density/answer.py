"""The answer in two plain sentences: how much emphysema, then where and of what pattern."""

from collections.abc import Mapping

from engine.lung.density.densitometry import LOBE_TITLES, REGION_NAMES, SIDE_NAMES, THIRD_NAMES
from engine.lung.density.holes import SIZE_NAMES
from engine.lung.density.suitability import Verdict
from engine.method import Facts
from engine.words import listed

# RA950 in 854 healthy never-smokers on thin slices at full inspiration (Hoffman 2014, MESA Lung).
NEVER_SMOKER_QUARTILES = (0.5, 1.1, 2.5)
NEVER_SMOKERS = "healthy never-smokers (median {1}%, quartiles {0} and {2}%; Hoffman 2014)".format(
    *NEVER_SMOKER_QUARTILES
)
# From this RA950 on, CT is usually said to show emphysema (Amaza 2021).
EMPHYSEMA_FROM_PERCENT = 5.0
THRESHOLD = f"the usual {EMPHYSEMA_FROM_PERCENT:g}% threshold for emphysema (Amaza 2021)"
CITATIONS = {
    "Hoffman 2014": "Hoffman and others. Variation in the percent of emphysema-like lung in a "
    "healthy, nonsmoking multiethnic sample. The MESA Lung Study. 2014.",
    "Amaza 2021": "Amaza and others. Discordant quantitative and visual CT assessments in the "
    "diagnosis of emphysema. Int J Chron Obstruct Pulmon Dis 2021;16:1231-1242.",
}
# The stored names of the shares of the lung in holes of each size but the specks.
SIZE_FIGURES = dict(
    zip(
        ("holes_4_to_10_mm_percent", "holes_10_to_20_mm_percent", "holes_over_20_mm_percent"),
        list(SIZE_NAMES.values())[1:],
        strict=True,
    )
)
# Healthy lungs have up to about this percentage in what passes for holes.
FEWEST_HOLES_PERCENT = 0.3
# A region stands out if its RA950 is this many times that of the least affected, and no less than
# this share of that of the most affected.
STANDS_OUT_FACTOR, LIKE_THE_WORST = 2.0, 0.6
# Holes are near the pleura, or away from it, if their odds of being there differ from the lung's
# by this factor.
PLEURAL_ODDS = 2.0
# More than hilar vessels and a little collapse at the back can fill.
NOTABLE_DENSE_PERCENT = 3.0

Figures = Mapping[str, float | None]


def answer_of(facts: Facts, verdict: Verdict, regions: Mapping[str, Figures]) -> tuple[str, ...]:
    """Return how much emphysema there is and where, or else why that cannot be said."""
    if verdict.quote is None:
        return (verdict.sentence,)
    amount = _amount(facts, verdict, facts.figures[verdict.quote] or 0.0)
    if "largest_hole_mm" not in facts.figures:  # stored by a release that sized no holes
        return (amount,)
    percents = {name: row[verdict.quote] for name, row in regions.items()}
    pattern = _pattern(facts.figures, {n: p for n, p in percents.items() if p is not None})
    if (dense := facts.figures["dense_percent"] or 0) >= NOTABLE_DENSE_PERCENT:
        pattern += f"; {dense:.0f}% of the lung is dense, not aerated, and is not counted"
    return amount, f"{pattern}."


def _amount(facts: Facts, verdict: Verdict, percent: float) -> str:
    percent, whole = round(percent, 1), facts.traits["coverage"] == "whole"
    start = f"Emphysema-like lung fills {percent}% of the {'lungs' if whole else 'scanned lung'}"
    hindrances = verdict.hiding if whole else ["only part of the lungs in view"]
    if percent >= EMPHYSEMA_FROM_PERCENT and whole:
        return f"{start}: above {THRESHOLD}, and more than in most {NEVER_SMOKERS}."
    if hindrances:
        because = " and ".join(text.split(" (")[0] for text in hindrances)
        return f"{start}; with {because}, that cannot be set against healthy never-smokers."
    if percent > NEVER_SMOKER_QUARTILES[2]:
        return f"{start}: more than in three of four {NEVER_SMOKERS}, but below {THRESHOLD}."
    if percent >= NEVER_SMOKER_QUARTILES[0]:
        return f"{start}: as in {NEVER_SMOKERS}."
    return f"{start}: less than in most {NEVER_SMOKERS}."


def _pattern(figures: Figures, percents: Mapping[str, float]) -> str:
    sizes = {words: figures[name] or 0.0 for name, words in SIZE_FIGURES.items()}
    holes, place = sum(sizes.values()), _place(percents)
    has_bullae = list(sizes.values())[-1] > 0
    if holes < FEWEST_HOLES_PERCENT and not has_bullae:
        if percents["both"] <= NEVER_SMOKER_QUARTILES[2]:
            return "That is scattered specks under 4 mm, with hardly a hole and so no pattern"
        return f"It lies {place}, in specks under 4 mm with hardly a hole"
    parts = [f"It lies {place}", *_depth(figures)]
    commonest = max(sizes, key=sizes.__getitem__)
    if holes < (figures["ra950_normalised"] or 0) / 2:
        parts.append(f"in specks and in holes mainly {commonest} across")
    else:
        parts.append(f"in holes mainly {commonest} across")
    if has_bullae:
        parts.append(f"with bullae up to {figures['largest_hole_mm']:.0f} mm")
    return ", ".join(parts)


def _place(percents: Mapping[str, float]) -> str:
    """By lobe, or else by the third or the side that stands out."""
    has_lobes = bool(percents.keys() & LOBE_TITLES.keys())
    for division in (LOBE_TITLES,) if has_lobes else (THIRD_NAMES, SIDE_NAMES):
        known = {name: percents[name] for name in division if name in percents}
        ranked = sorted(known, key=known.__getitem__, reverse=True)
        if known and known[ranked[0]] > STANDS_OUT_FACTOR * known[ranked[-1]]:
            named = [
                f"the {REGION_NAMES[name].lower()} ({known[name]:.{int(known[name] < 9.95)}f}%)"
                for name in ranked
                if known[name] >= LIKE_THE_WORST * known[ranked[0]]
            ]
            return f"most in {listed(named)}"
    return "in all lobes alike" if has_lobes else "throughout the lung"


def _depth(figures: Figures) -> list[str]:
    holes, lung = figures["subpleural_percent"], figures["subpleural_lung_percent"]
    if holes is None or lung is None:
        return []
    near, far = holes * (100 - lung), lung * (100 - holes)
    if near > PLEURAL_ODDS * far and holes > 50:
        return ["mostly near the pleura"]
    if far > PLEURAL_ODDS * near:
        return ["mostly central"]
    return ["both central and near the pleura"]

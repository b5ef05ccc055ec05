"""The stored names of whole-scan figures and of parts, as a reader would write them."""

TITLES = {
    "icv_ml": "Intracranial volume (mL)",
    "grey_per_white": "Grey per white matter",
    "pd15": "PD15",
    "ra950": "RA950",
    "pd15_normalised": "Normalised PD15",
    "ra950_normalised": "Normalised RA950",
    "pd1_smoothed": "Smoothed PD1",
    "hole_percent": "Holes (%)",
}


def title_of(name: str) -> str:
    words = name.replace("_ml", " (mL)").replace("_percent", " (%)").replace("_", " ")
    return TITLES.get(name, words[0].upper() + words[1:])

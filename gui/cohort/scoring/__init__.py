"""One scan against the open cohort: neighbours, score and explanation."""

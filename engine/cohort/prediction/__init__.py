"""A cohort's labels predicted: cross-validated, or for one scan."""

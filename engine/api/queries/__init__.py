"""Use cases that set one scan against a cohort."""

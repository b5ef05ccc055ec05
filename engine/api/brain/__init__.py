"""Use cases that only brain MRIs have, and their results."""

# How many atlases label a scan, unless another number is asked for.
ATLAS_COUNT = 5

"""Use cases that only brain MRIs have, and their results."""

"""The demos and their tour."""

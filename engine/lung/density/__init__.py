"""Lung density figures, and whether they can be trusted."""

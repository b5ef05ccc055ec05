"""Synthetic scans and cohorts."""

"""Stored cohorts: label tables, batch runs, and the questions asked of them."""

"""Cohorts in the window: their workspace, dialogs, scores and demos."""

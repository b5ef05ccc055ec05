"""Brains in the window: Compare, search by region, Segment and agreement."""

"""Chest CT in the window: overlays, densitometry and the matching."""

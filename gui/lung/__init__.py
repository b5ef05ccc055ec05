"""Chest CT in the window: overlays, densitometry, the matching and follow-up."""

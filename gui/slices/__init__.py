"""Slices on screen: one reusable view, its overlays and its tools."""

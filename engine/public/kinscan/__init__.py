"""Kinscan from Python."""

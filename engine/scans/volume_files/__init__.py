"""Formats that keep a whole volume in one file."""

"""Labelling a brain's tissues and structures."""

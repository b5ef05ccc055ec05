"""Everything that Kinscan computes. No Qt."""

__version__ = "0.1.0"

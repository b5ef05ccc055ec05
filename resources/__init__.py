"""Files that ship with Kinscan: theme, icons and default vocabularies."""

from pathlib import Path

FOLDER = Path(__file__).parent

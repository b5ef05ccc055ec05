"""Where two aligned brains differ, and the words for it."""

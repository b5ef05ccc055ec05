"""Where two chests differ, on a far finer grid than their ROIs, and how to say it."""

"""Background processes. Nothing here imports Qt, so they can start before it loads."""

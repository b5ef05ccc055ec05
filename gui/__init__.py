"""The window. Its thread only draws; a worker process computes."""

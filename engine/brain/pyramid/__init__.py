"""Coded edges, their spatial pyramid, and its match kernel."""

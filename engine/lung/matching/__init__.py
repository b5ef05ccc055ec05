"""Dissimilarities between bags of ROIs, and the matchings behind them."""

"""Classifiers on a dissimilarity matrix, cross-validation and statistics."""

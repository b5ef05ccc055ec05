"""Brain MRI: a spatial pyramid of coded edges (Zhu et al. 2011)."""

"""Brain cohorts as atlases: segmentation, and search against registration."""

"""Chest CT: a bag of ROI textures (Sørensen et al. 2010)."""

"""Fitting one image to another, warping, and fusing the labels of fitted atlases."""

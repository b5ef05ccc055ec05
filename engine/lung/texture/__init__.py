"""From a masked chest CT to a bag of ROI texture histograms."""

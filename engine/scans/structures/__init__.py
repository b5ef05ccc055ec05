"""Files that hold named structures: RTSTRUCT, DICOM SEG and 3D Slicer’s segmentations."""

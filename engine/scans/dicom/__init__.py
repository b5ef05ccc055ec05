"""DICOM files to series and their voxels."""

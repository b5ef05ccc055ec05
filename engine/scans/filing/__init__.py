"""Results as DICOM objects in the scan’s own study. All of them name the patient."""

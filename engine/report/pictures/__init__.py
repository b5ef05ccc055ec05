"""Pictures of scans as pixels and legends, for the PDF and for a notebook alike."""

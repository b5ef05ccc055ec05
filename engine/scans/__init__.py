"""Files to Volumes and back."""

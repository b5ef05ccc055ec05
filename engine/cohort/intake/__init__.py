"""What the user brings: folders of scans and tables, made into a plan."""

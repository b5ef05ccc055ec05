"""Follow-up in Compare: two scans of one person, chests or brains, and what has changed."""

"""The main window and the parts of it that serve every kind of scan."""

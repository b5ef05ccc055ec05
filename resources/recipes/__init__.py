"""The scripts that rebuild the shipped atlases, vocabularies and norms. Not in the wheel."""

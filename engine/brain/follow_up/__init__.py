"""Two T1s of one person: their registration, and the change in volume of each structure."""

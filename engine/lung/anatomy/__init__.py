"""Where the lungs and their airways are."""

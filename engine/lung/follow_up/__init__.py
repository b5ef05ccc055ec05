"""Two chest CTs of one patient: their registration, and what changed between them."""

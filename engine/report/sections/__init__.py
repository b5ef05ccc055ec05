"""What the PDF says: each section turns a result into blocks of the layout."""

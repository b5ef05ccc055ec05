"""What results show of a chest CT: its images, tables and differences."""

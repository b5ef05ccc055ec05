"""From a T1 head to a stripped, corrected brain in template space."""

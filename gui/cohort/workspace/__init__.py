"""The Cohort workspace: views of a whole cohort and its evaluation."""

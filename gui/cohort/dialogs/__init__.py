"""Dialogs that create, change and share a cohort."""

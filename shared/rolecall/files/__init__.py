"""Moves a job's files between hosts as git objects, which are addressed by their content."""

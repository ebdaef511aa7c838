"""Combines earlier jobs' changes on the present files, and finds those that pass together."""

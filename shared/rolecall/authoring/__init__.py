"""Roles, tools and output types as users write them in Python, and how a worker finds them again."""

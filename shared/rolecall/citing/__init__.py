"""Checks an answer's citations and figures against its findings. Nothing here does I/O."""

"""Runs the embedded cluster: Redis, Chroma, the manager and the workers, on the user's own machine."""

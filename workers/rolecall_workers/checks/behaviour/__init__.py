"""Calls Python functions with the tests' own inputs and variations of them, to compare two versions."""

"""Implements `rolecall eval`, which runs each case in each arm (a mode and a model) and grades it."""

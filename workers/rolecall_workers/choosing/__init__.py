"""Chooses among the candidates for a change by running them."""

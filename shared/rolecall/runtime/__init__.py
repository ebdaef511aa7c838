"""Doing a task under a lease and a journal. Workers and the manager's own calls both go through here."""

"""Measures which parts of a change the tests run, with nothing installed in the user's environment."""

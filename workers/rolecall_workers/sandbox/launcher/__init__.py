"""The launcher is a process of its own, and the parent of one command's process tree.

It starts for every command, so it imports only itself and the cheapest parts of the standard library.
"""

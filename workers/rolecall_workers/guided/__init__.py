"""How a small model is led through each role.

It runs the same loop as any other. A guide only decides what it is shown and offered at each step,
since it loses its way in a long history and reads some thirty tokens a second on two cores.
"""

"""The process that calls OpenBB.

It may run in the user's own environment, on Python 3.10, with OpenBB 4.7 or 5. So these files import each other
relatively, and otherwise only the standard library and, late, what OpenBB brings.
"""

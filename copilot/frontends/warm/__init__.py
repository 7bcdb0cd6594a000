"""The warm engine: a process that keeps the imports, the embedded model and the providers' workers between commands.

A command sends it one request over a socket in the home folder, and reads the run's events back, a JSON line each.
"""

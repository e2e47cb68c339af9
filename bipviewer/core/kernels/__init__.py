"""Compiled inner loops. Each is serial and releases the GIL, so threads go above them.

A file begins with its algorithms in plain NumPy. Those twins are the specification, and all that
one need read: the product never calls them, and a test holds each compiled kernel to its twin.
Samples X are N×D, features B are M×D, and codes C are N×M, so that X ≈ CB.
"""

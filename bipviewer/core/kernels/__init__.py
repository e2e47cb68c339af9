"""Compiled inner loops. Each is serial and releases the GIL, so threads go above them."""

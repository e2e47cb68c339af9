"""Whole pictures: the features at work."""

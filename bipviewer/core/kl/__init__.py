"""Differentiable sparse coding (Bradley and Bagnell 2008)."""

"""Whole pictures rebuilt from features: reconstructed, denoised or inpainted."""

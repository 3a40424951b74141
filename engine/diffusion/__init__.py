"""Noise levels, the denoiser wrapper and samplers."""

"""Denoising autoencoders with interdependent codes, and discriminative generative stochastic networks."""

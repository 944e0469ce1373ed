"""Denoising autoencoders with interdependent codes, and discriminative generative stochastic networks.

A command takes the packages in this order: `sweep` plans trials, `launch` hands them to workers, `training`
fits their `models`, `workspace` saves each as a folder, and `report` turns the folders into the page.
`tracking` copies the folders to MLflow.
"""

import lazy_loader

# __init__.pyi lists the public names. Each is imported at its first use: commands must not wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

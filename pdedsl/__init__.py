"""Solve PDEs with jumps, thresholds and obstacles, stated in sympy."""

import lazy_loader

# The names are listed in __init__.pyi. They load on first use, so that declaring a problem or
# asking for help does not import torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

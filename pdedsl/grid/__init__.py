"""The finite-difference engine: the quick answer in low dimension, and the network's referee."""

"""Finite volumes on a tensor mesh: the quick answer in low dimension, and the network's check."""

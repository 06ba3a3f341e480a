"""Adaptive finite elements."""

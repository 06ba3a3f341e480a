"""Checks of one engine by another."""

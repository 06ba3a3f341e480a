"""Domains in numbers."""

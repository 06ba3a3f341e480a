"""Graphs, inclusions, domains and problems, checked at declaration. No backend is imported."""

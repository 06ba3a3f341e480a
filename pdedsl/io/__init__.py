"""Run folders and exports."""

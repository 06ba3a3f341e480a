"""Solutions: their values, their files and their pictures."""

"""What the data of a problem tell before it is solved: scales, wavenumbers, comparison."""

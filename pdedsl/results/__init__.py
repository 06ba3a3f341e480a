"""What is read from a solution: values, free boundaries and pictures."""

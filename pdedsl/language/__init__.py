"""What users type, and its printing. Nothing here is numerical."""

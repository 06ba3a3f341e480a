"""What both engines need before they start: points, sizes and wavelengths."""

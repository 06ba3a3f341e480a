"""What the grid and the finite elements share: all but their meshes and their matrices."""

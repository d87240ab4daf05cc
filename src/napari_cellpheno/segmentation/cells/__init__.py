"""Growing cells from their nuclei, in 2D and 3D."""

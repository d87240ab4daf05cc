"""The built-in segmentation of nuclei, in 2D and 3D."""

"""What users bring to a project: plates, plate maps, masks and tables."""

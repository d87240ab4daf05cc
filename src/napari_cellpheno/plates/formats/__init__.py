"""Image file formats: their headers and pixels."""

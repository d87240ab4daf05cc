"""The statistics of a screen: counts, assay quality, hits and dose responses."""

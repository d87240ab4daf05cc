"""The geometry of labelled objects, which the feature families share."""

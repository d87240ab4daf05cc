"""A project's classifiers: their training sets, files and predictions."""

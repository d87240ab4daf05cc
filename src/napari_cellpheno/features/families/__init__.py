"""The feature families, a module for each."""

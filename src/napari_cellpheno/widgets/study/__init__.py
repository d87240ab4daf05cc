"""The Compare classifiers dock."""

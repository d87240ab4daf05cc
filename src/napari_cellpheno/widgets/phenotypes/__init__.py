"""The Phenotypes dock."""

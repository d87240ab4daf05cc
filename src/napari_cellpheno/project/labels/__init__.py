"""Phenotypes, the user's labels and the audit's sample."""

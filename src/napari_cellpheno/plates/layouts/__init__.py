"""Exports that follow a known scheme, or that an index describes."""

"""Micronuclei: outlining them, and giving each to its nucleus."""

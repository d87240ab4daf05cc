"""Segmenting and measuring a project's fields."""

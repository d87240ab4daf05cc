"""Results as formatted tables and web pages."""

"""Making plates comparable for a model, while stored and exported features stay raw."""

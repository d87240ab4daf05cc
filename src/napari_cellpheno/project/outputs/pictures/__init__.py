"""Pictures of a project's fields and cells, and how its channels look in them."""

"""What the user asks for, as trees. Nothing here knows the index."""

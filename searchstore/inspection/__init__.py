"""Looking inside: why a document scores as it does, and what the index holds."""

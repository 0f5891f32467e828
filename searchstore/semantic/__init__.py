"""Text to vectors. Nothing heavy is imported until a store with an embedder needs it."""

"""Korean: its letters and keys, its particles and verb endings, and two ways to cut a word into terms."""

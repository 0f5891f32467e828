"""Half-typed and mistyped words: what they may mean, and what to offer in their place."""

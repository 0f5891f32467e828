"""What only SQLite needs: its dialect, the connections to a file, and its quickest ways to write."""

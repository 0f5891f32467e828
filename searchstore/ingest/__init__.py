"""Takes files and folders into a store."""

"""One module for each family of files. Each says which column holds what."""

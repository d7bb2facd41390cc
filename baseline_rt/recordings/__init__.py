"""Recording files: readers and the writer."""

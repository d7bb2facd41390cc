"""Stand-ins for headsets and their programs, written from their published protocols."""

"""Lab Streaming Layer input."""

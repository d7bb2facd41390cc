"""Where samples come from, and the supervisor that keeps them coming."""

"""Where a stream's messages go besides its WebSockets."""

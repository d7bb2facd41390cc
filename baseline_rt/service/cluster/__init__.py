"""What makes the service one of several replicas. It needs the `cluster` extra."""

"""Load for the service's benchmarks. It comes from this process, over loopback."""

"""From samples to band powers and their reliability."""

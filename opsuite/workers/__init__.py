"""What the parent does to keep workers, here or on Ray."""

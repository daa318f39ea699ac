"""What can be under test. Each kind is one class in one file."""

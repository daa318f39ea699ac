"""What users read: the terminal and the HTML page."""

"""The one line from a source of cases, through the workers and triage, to a summary."""

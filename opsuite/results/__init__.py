"""The records that every side shares: outcomes, environments, symptoms and scorecards."""

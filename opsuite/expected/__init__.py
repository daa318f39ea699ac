"""What a run is held against: expected failures, baselines and scores."""

"""Fitting the ranker's weights to labelled questions. Start at `run.fit`."""

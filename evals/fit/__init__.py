"""`python -m evals fit`: the weights of the ranker, from cases."""

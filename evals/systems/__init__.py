"""What answers: the service, and the baselines that it is measured beside."""

"""Memory for a client that only speaks chat completions: add it to a prompt, keep what was said."""

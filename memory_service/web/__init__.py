"""What the HTTP transports share: the caller, request bodies and error responses."""

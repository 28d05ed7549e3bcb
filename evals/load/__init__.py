"""Keep a service busy with many clients, then overload it, and report how it answered."""

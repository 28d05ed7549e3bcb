"""Use cases, one module each. They own the transactions; transports only call them."""

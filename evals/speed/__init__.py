"""How fast the service is, beside the plain stack."""

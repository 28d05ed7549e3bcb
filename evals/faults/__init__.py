"""Break a running service again and again, and check that it keeps its promises."""

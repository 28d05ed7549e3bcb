"""Values and errors that every layer shares. Standard library only."""

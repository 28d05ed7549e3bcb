"""The fence, and fitting a conversation into a token budget."""

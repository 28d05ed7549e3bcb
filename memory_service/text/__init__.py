"""Pure functions over text: chunking, keywords, tokens, dates and redaction."""

"""Quoting stored text for a model, as past context that is not to be obeyed.

Start at `block.quote`, which fits quotes into the fence. `quotes` words each one, `defuse` leaves
old requests out of it, and `escaping` keeps its text from acting as markup.
"""

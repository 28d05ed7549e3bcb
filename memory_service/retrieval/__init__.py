"""Deciding which memories answer a query.

`service/recall.py` runs the steps, and each has a file here, in this order:

1. `shared_header` trims the query, `query_vector` embeds it, and `intent` sums it up.
2. `index_lists` fetches ranked lists from the index.
3. `evidence` lines up what those lists and the database say about each candidate.
4. `signals` measures the candidates, and `scorer` weighs the signals into raw scores.
   `episodes` raises the turns that belong with the best one, `breadth` those of other sessions
   for a broad query, and `about_user` the lasting facts for a query that wants them all.
5. `selection` picks the best candidates, and the part of each to quote.
6. `reranking` asks a cross-encoder too, for `effort: "thorough"`.
7. For `mode: "prompt"`, `prompt_mode` says when a message gets nothing, and `prompt_gate` which
   results help with it.
"""

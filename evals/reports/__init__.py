"""Shows results: as tables (`terminal.py`), and as a page with a chart (`html.py`)."""

"""The web console, where a person sees and corrects what is remembered.

Pages are rendered on the server and run no script. Start at `routers.py`, which lists the modules
that hold them. `route_classes.py` wraps every handler, and `responses.py` renders the templates.
"""

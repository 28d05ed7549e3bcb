"""The web console, where a person sees and corrects what is remembered. It runs no script."""

"""The dashboard: a local page that shows the memory, and corrects it through the public API."""

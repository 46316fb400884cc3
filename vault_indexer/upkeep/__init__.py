"""Maintenance: steps that keep memory small and true, and the proposals that they leave for review."""

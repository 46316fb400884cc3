"""Carrying a vault between devices: fetch, merge, push."""

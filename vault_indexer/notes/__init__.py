"""Markdown files as data: finding them, reading them into entries, and writing them safely."""

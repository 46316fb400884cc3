"""The background process that watches a vault and answers from a warm index."""

"""Everything derived from the notes: the catalog (SQLite), keywords (tantivy) and vectors (FAISS)."""

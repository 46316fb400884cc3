"""From a query to ranked, cited entries."""

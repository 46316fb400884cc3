"""The one read path. All that it gives is already filtered by audience, time and lineage."""

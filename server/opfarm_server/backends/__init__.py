"""Back ends: memory, streams and launches on one device."""

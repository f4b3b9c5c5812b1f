"""One caller's share of a device: its handles, memory and queued work."""

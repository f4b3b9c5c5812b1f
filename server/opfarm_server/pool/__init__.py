"""The supervisor: who holds which device, who waits, and the workers that serve them. It never loads CANN."""

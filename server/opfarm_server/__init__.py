"""The server: operator rules, back ends, sessions and the gRPC services."""

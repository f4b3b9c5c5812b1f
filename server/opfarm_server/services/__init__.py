"""The gRPC services. Transport stops here: sessions see only request messages."""

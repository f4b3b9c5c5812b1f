"""What client and server must agree on: the protocol, and its dtypes, layouts and errors."""

__version__ = "0.1.0"

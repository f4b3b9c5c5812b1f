"""The rules by which an output is held to its golden, and the report. The server and `opfarm compare` share them."""

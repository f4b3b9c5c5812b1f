"""`opfarm compare`: finds tensors in files, pairs them, and reports. It alone in the client uses the kernels."""

"""Audio models in blocks of 1 and 64 samples, beside plain loops in Eigen."""

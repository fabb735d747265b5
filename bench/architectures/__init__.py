"""Checks small models of many architectures, in every file format, against PyTorch."""

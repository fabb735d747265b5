"""Checks that the memory of a busy host stays flat for half an hour."""

"""Schemas, checks and trial ids. Imports no torch, so mistakes are answered at once."""

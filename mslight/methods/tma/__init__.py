"""Cores of MALDI tissue microarrays."""

"""File formats to arrays. No torch."""

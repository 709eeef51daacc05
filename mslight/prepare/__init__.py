"""Arrays to network inputs. No torch."""

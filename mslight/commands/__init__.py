"""The console commands. Only these see Hydra's config objects."""

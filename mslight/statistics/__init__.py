"""Statistics of each feature over the whole cohort. They never feed a model."""

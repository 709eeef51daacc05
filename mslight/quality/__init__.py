"""What `mslight-prepare` finds out about samples and their cohort, before any model."""

"""Pictures of each method's inputs and important features."""

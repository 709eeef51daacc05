"""What the methods for imzML slides share."""

"""The shared classifier and one network per method."""

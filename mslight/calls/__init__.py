"""One new sample's call: whether it can be judged, and how sure the call is."""

"""2D gel scans."""

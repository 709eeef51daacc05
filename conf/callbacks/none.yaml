# Trains for all epochs, and keeps no checkpoint.

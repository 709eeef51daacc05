"""The ions of raw runs at the instrument's resolution, measured alike in every run of a cohort.

Each run: centroids -> traces. The cohort: alignment -> peaks of the aligned sum -> groups.
"""

# Attention over a section's patches, with context from mNet's convolutions.
defaults: [/_defaults/AttentionNet@_here_, _self_]
_target_: mslight.models.attention.AttentionNet
lr: 0.0005

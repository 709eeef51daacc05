# A head on the vectors of a frozen timm encoder.
defaults: [/_defaults/EncoderHead@_here_, _self_]
_target_: mslight.models.encoder_head.EncoderHead

# The published detector needs centres at least 14 pixels apart.
defaults: [tma, _self_]
pitch: 17

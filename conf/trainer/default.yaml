# Arguments of Lightning's Trainer; add others with +trainer.KEY=... Takes one GPU if there is one.
accelerator: auto
devices: 1
precision: 32-true # or bf16-mixed, 16-mixed
max_epochs: 40

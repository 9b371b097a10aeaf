# Arguments of lightning.Trainer (add others as +trainer.key=value), and two of our own.
accelerator: auto
devices: 1
enable_progress_bar: true
checkpoint_every: 10 # steps
resume: null # a run's folder, or its last.ckpt

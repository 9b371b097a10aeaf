# The defaults of cli/schema/common.py. Copy this file to keep your own arguments of lightning.Trainer.

# The model in saved_models/glomeruli. Its card gives the command.
format_version: 1
init: imagenet
splits: [train, validation]
budget:
  steps: 15000

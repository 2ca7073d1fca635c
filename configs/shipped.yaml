# Version 1 in saved_models/glomeruli, which version 2 starts from. Its card gives the commands.
format_version: 1
init: imagenet
splits: [train, validation]
budget:
  steps: 15000

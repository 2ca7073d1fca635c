# The default recipe with the user's labels only.
format_version: 1
self_training:
  share: 0

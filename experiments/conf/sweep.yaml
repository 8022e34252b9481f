# An experiment is a list of overrides. The command line's come after them, and win.
defaults:
  - _self_
  - experiment: ???

data: folders
overrides: []

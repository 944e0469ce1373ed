# A stack of any greedy module. Its label names the module.
defaults:
  - base/stack
  - _self_

name: stack
module: da

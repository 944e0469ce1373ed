# SDA: stacked denoising autoencoders.
defaults:
  - base/stack
  - _self_

name: sda
module: da

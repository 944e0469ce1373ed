# SDAIC: stacked denoising autoencoders with interdependent codes.
defaults:
  - base/stack
  - _self_

name: sdaic
module: daic

# Only Python comes from conda. postBuild installs the rest with pip, at the tested versions.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip

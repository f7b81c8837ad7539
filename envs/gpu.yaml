# The libraries of each rule under `--software-deployment-method conda`, where the device is gpu.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - cryptography>=51
  - google-crc32c>=1.9
  - jinja2>=3.1
  - numba>=0.68
  - psutil>=7.2
  - pyarrow>=22
  - pydantic>=2.14
  - scipy>=1.18
  - tqdm>=4.70
  - xarray>=2026.12
  - zarr>=3.5
  - pip
  - pip:
      - dnaio>=1.2
      - pysam>=0.24
      - s3fs>=2026.9
      - universal-pathlib>=0.3.11
      - xopen>=2.1
      - cuda-bindings>=13,<14
      - cupy-cuda13x[ctk]>=14.2
      - dask-cuda>=26.10

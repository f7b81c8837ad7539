"""Every operation is a job. The commands, the Python API and the workflow pass a JobRequest to `runner.py`."""

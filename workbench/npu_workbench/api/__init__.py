"""Every job that a front can ask for.

The window imports these modules only to name the jobs for its workers, so each job imports onnx
late, where it runs.
"""

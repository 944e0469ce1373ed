"""Trials to and from MLflow.

To it: mirror.py finds what is new, runs.py says what each run should hold, and recorder.py writes that.
From it: reading.py gathers a store's runs, and records.py turns each into its trial's record.
"""

"""A cluster of real processes under faults.

`network` and `nodes` make the cluster, `faults` breaks it, `workload` records a `history` of what its clients were
told, and `checker` judges that. `scenarios` puts them together, in the namespaces that test_cluster_faults.py gives it.
"""

"""Judge the models that a scan reports: the recheck, linkage, the verdict and replication."""

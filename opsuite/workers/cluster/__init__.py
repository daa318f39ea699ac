"""The same lanes on a Ray cluster: each worker lives in an actor, and everything else stays in this process."""

from opsuite.workers.cluster.pool import cluster_pool

__all__ = ["cluster_pool"]

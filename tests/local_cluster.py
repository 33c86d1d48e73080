"""The cluster of the tests and the benchmark."""

from contextlib import contextmanager


@contextmanager
def two_workers(memory_limit="auto"):
    """Start two worker processes that listen on 127.0.0.1 alone, and yield their client."""
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
        # With no dashboard the scheduler still serves its health over HTTP, on a fixed port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        yield client

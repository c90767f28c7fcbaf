"""Reaching a cluster that a test has started, as a user reaches a scheduler with TLS."""

from contextlib import contextmanager

import dask.config


@contextmanager
def address_of(cluster):
    """Gives its address, with its certificate in Dask's configuration."""
    security = cluster.client.security
    tls = {
        "ca-file": security.tls_ca_file,
        "client.cert": security.tls_client_cert,
        "client.key": security.tls_client_key,
    }
    with dask.config.set({f"distributed.comm.tls.{name}": value for name, value in tls.items()}):
        yield cluster.client.scheduler.address

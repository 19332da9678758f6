"""Importing the optional pyspark-client, of which Tierflow uses the protocol's messages and the gRPC stub."""

import os
import sys
import warnings

from workspaces.errors import Refusal

__all__ = ["grpc", "proto"]

# A worker forks only to start other programs, which need no gRPC.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

# If the main module has no file, as in Tierflow's services, PySpark takes the process for a doctest and ends it.
vars(sys.modules["__main__"]).setdefault("__file__", "tierflow")

try:
    with warnings.catch_warnings(action="ignore"):
        import grpc
        from pyspark.sql.connect import proto
except ImportError as error:
    raise Refusal(
        "Spark cannot be used, because its client is not installed. A system administrator can add it on every host "
        "of Tierflow, with: pip install 'tierflow[spark]'"
    ) from error

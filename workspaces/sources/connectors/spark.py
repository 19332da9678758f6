"""Connections to Spark clusters."""

import re
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from workspaces.errors import Refusal, suggestion
from workspaces.models import Connection
from workspaces.sources.connectors.base import (
    HOST,
    LOOPBACK,
    Connector,
    InvalidSetting,
    Setting,
    StoreConnector,
    port_setting,
)
from workspaces.sources.connectors.stores import S3, Folder

if TYPE_CHECKING:
    from workspaces.spark.client import Cluster
    from workspaces.spark.exchange import Exchange

BUILT_IN_ENGINES = ("postgresql", "duckdb")
REACHABLE: dict[str, type[StoreConnector]] = {Folder.scheme: Folder, S3.scheme: S3}
"""The types of store that a cluster can read by itself."""


class SparkConnector(Connector):
    kind = Connection.Kind.SPARK
    scheme = "sc"
    label = "Spark"
    in_url = {"host": "host"}
    password_label = "Token"
    reach = (
        "Their editors can run code on the cluster. So they can reach all that it can, including the datasets that "
        "the other workspaces chosen here have sent to it."
    )
    settings = {
        "host": HOST,
        "port": port_setting(15002),
        "store": Setting("Store", "The name of a connection to a folder or to S3, for exchanging files.", True),
        "store_url": Setting(
            "The store on the cluster", "Only if it has another address there, such as file:///mnt/exchange."
        ),
        "use_ssl": Setting(
            "Encryption",
            default="auto",
            choices={"auto": "Required, except on this host", "true": "Required", "false": "None"},
            is_address=True,
        ),
        "timeout": Setting(
            "Timeout", "The seconds for which the cluster may be silent.", default="120", numbers=range(1, 3601)
        ),
        "ca_certificate": Setting(
            "CA certificate", "In PEM format, if the cluster's certificate is not from a public CA.", is_long=True
        ),
    }

    def check(self) -> None:
        if self.connection.name in BUILT_IN_ENGINES:
            raise InvalidSetting("name", f"{self.connection} is the name of a built-in engine. Choose another one.")
        if not re.fullmatch(r"[\w.:-]+", self["host"], re.ASCII):
            raise InvalidSetting("host", f"{self['host']!r} is not the name or the address of a host.")
        if self["store_url"] and not re.fullmatch(r"[a-z][a-z0-9+]*://\S+", self["store_url"]):
            raise InvalidSetting("store_url", "Write the store's address as s3a://bucket/folder or file:///folder.")
        if not re.fullmatch(r"[!-~]*", self.password):
            raise InvalidSetting("password", "A token has only ASCII letters, digits and signs, and no spaces.")
        self.exchange_connector()

    def test(self) -> str:
        from workspaces.spark.client import SparkError, SparkSession
        from workspaces.spark.exchange import literally

        with SparkSession(self.cluster, "tierflow") as session, closing(self.open_exchange()) as exchange:
            version = session.version()
            try:
                with exchange.sample() as url:
                    session.fields({"read": {"data_source": {"format": "text", "paths": [literally(url)]}}})
            except SparkError as error:
                raise Refusal(
                    f"Spark {version} answers, but cannot read the store {self['store']} at {exchange.url}. Give the "
                    f"cluster access, or enter the address that the store has there. It says: {error}"
                ) from None
        return f"Spark {version} answers, and can read the store {self['store']}"

    @property
    def cluster(self) -> "Cluster":
        from workspaces.spark.client import Cluster

        host = self["host"]
        address = f"[{host}]:{self['port']}" if ":" in host else f"{host}:{self['port']}"
        is_encrypted = self["use_ssl"] == "true" or (self["use_ssl"] == "auto" and host not in LOOPBACK)
        login = (is_encrypted, self["ca_certificate"], self.password)
        return Cluster(self.connection.name, address, *login, int(self["timeout"]))

    def exchange_connector(self) -> StoreConnector:
        stores = {each.name: each for each in Connection.objects.filter(scheme__in=REACHABLE)}
        if not (store := stores.get(self["store"])):
            raise InvalidSetting(
                "store",
                f"The Spark connection {self.connection} needs a store for exchanging files, and there is no folder or "
                f"S3 connection {self['store']}.{suggestion(self['store'], stores)} "
                "A system administrator can define it.",
            )
        return REACHABLE[store.scheme](store)

    def open_exchange(self) -> "Exchange":
        from workspaces.spark.exchange import Exchange

        connector = self.exchange_connector()
        return Exchange(connector.open(), str(self.url_of(connector)))

    def url_of(self, store: StoreConnector) -> str | None:
        """Return the address that a store's root has on the cluster, or None if no cluster can read it."""
        if store.connection.name == self["store"] and self["store_url"]:
            return self["store_url"].removesuffix("/")
        if isinstance(store, S3):
            return f"s3a://{store['bucket']}/{store['folder'].strip('/')}".removesuffix("/")
        return f"file://{store['folder'].rstrip('/')}" if isinstance(store, Folder) else None


def tidy_exchanges() -> None:
    """Delete the files that no cluster needs any more. A store that cannot be reached has its turn next time."""
    for connection in Connection.objects.filter(kind=SparkConnector.kind):
        with suppress(Refusal), closing(SparkConnector(connection).open_exchange()) as exchange:
            exchange.tidy()

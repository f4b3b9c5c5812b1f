"""What a server was asked to be, and whether that is safe."""

import re
import secrets
from dataclasses import dataclass, field

from opfarm_proto import wire
from opfarm_proto.errors import InvalidArgument
from opfarm_server.operators.menu import Policy

LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"


@dataclass(frozen=True)
class Settings:
    """Plain values as the user gave them, so that they can be sent to a worker. `opfarm serve` explains each."""

    listen: str
    backend: str = "cpu"
    soc: str | None = None
    memory: str | None = None
    devices: str | None = None
    worker_ports: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    tokens: str | None = None
    insecure: bool = False
    metrics: str | None = None
    max_lease: float = 0  # Seconds. For this and the next, 0 is no limit.
    op_timeout: int = 600
    allow_operators: str | None = None
    labels: str | None = None
    etcd: str | None = None
    pool: str = "default"
    advertise: str | None = None
    etcd_ca: str | None = None
    etcd_cert: str | None = None
    etcd_key: str | None = None
    tls_ca: str | None = None
    peer_token: str | None = None
    private: bool = False  # Nobody gets in without the secret.
    secret: str = field(default_factory=lambda: secrets.token_hex(32), repr=False)

    @property
    def policy(self) -> Policy:
        return Policy(tuple((self.allow_operators or "").replace(",", " ").split()), self.private)

    def check(self) -> None:
        for pattern in self.policy.patterns:
            if not re.fullmatch(r"[\w*?\[\]!-]+", pattern, re.ASCII):
                raise InvalidArgument(
                    f"{pattern!r} can match no operator; --allow-operators takes names and patterns with commas "
                    "between, such as 'aclnnAdd,aclnnMy*'"
                )
        if bool(self.tls_cert) != bool(self.tls_key):
            raise InvalidArgument("TLS needs both --tls-cert and --tls-key")
        if self.etcd is None and (self.advertise or self.peer_token or self.etcd_ca or self.etcd_cert):
            raise InvalidArgument("--advertise, --peer-token and the --etcd-* flags need --etcd")
        if not self.private:
            split_address(self.listen)
        if not (self.insecure or wire.is_local(self.listen) or (self.tls_cert and self.tokens)):
            raise InvalidArgument(
                f"{self.listen} is not loopback, so it needs TLS and tokens: pass --tls-cert, --tls-key and --tokens "
                "(OPFARM_TLS_CERT, OPFARM_TLS_KEY, OPFARM_TOKENS). Or pass --insecure (OPFARM_INSECURE=1), "
                "and anyone who can reach it can use the devices"
            )
        if self.metrics and split_address(self.metrics) and not (self.insecure or wire.is_local(self.metrics)):
            raise InvalidArgument(
                f"metrics have neither TLS nor tokens, so serving them on {self.metrics} needs --insecure"
            )


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"(\[[^\]]+\]|[^:\s]+):(\d{1,5})", address)
    if not match or int(match[2]) > 65535 or match[1] == "unix":
        raise InvalidArgument(f"{address!r} is not an address to listen on; give HOST:PORT, such as 127.0.0.1:50051")
    return match[1], int(match[2])

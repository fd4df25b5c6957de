"""Each setting comes from the environment variable `FCD_` + its name in capitals."""

from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from fcd.errors import FcdError
from fcd.front_door import DEFAULT_PREFIX as DEFAULT_TOPIC_PREFIX
from fcd.limits import Limits
from fcd.values.written_times import DURATION
from fcd_dictionary.terms.identifiers import DEFAULT_PREFIX, checked_prefix

_BY_COMMAS = BeforeValidator(lambda given: given.replace(",", " ").split() if given else ())


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FCD_", env_ignore_empty=True)

    home: Path = Path(".fcd")
    database: str | None = None
    blobs: str | None = None
    irdi_prefix: str = DEFAULT_PREFIX
    log_level: str = Field(default="info", pattern="(?i)^(debug|info|warning|error)$")

    kafka: str | None = None
    kafka_prefix: str = Field(default=DEFAULT_TOPIC_PREFIX, pattern=r"^[A-Za-z0-9._-]{1,100}$")
    kafka_partitions: PositiveInt = 6
    kafka_replication: PositiveInt | None = None
    kafka_options: dict[str, str | int | bool] = Field(default_factory=dict, repr=False)

    spark_master: str | None = None

    lineage_namespace: str = Field(default="fcd", pattern=r"^[!-~]{1,100}$")
    lineage_forward: bool = False
    keep_lineage: str | None = Field(default=None, pattern=f"^{DURATION}$")

    webhook_networks: Annotated[tuple[IPv4Network | IPv6Network, ...], NoDecode, _BY_COMMAS] = ()

    url: str | None = None
    token: SecretStr | None = None

    lease_seconds: PositiveFloat = 30
    deadline_seconds: PositiveFloat = 60
    request_seconds: PositiveFloat = 86_400
    silence_seconds: PositiveFloat = 40
    drop_seconds: float = Field(default=5, ge=0)

    max_message_bytes: PositiveInt = 2**30
    max_body_bytes: PositiveInt = 64 * 2**20
    max_value_bytes: PositiveInt = 2**20
    max_terms: PositiveInt = 5000
    max_checks: PositiveInt = 5000
    max_depth: int = Field(default=64, ge=1, le=200)
    max_rate: PositiveFloat = 2000
    max_backlog: PositiveInt = 10_000
    max_connections: PositiveInt = 500

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, f"max_{name}") for name in vars(Limits())})


def load_settings() -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        faults = [f"FCD_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors()]
        raise FcdError("\n".join(faults)) from error
    except SettingsError as error:
        raise FcdError("FCD_KAFKA_OPTIONS is a JSON object of librdkafka's settings") from error
    checked_prefix(settings.irdi_prefix)
    return settings

"""What a caller is told when its request is malformed, or raises."""

import logging
from typing import Any

from google.protobuf.message import DecodeError

from opfarm_proto.errors import INNER, Error, InvalidArgument

logger = logging.getLogger(__name__)


def parse(cls: Any, data: bytes) -> Any:
    try:
        return cls.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise InvalidArgument(f"the message is not a valid {cls.DESCRIPTOR.full_name}") from None


def as_error(exception: Exception) -> Error:
    if isinstance(exception, Error):
        return exception
    logger.error("a request failed unexpectedly", exc_info=exception)
    return Error(f"internal error in the server: {exception!r}", INNER)

"""What a container is told about the operators that it may call. No engine is needed."""

from unittest.mock import MagicMock

import pytest

import opfarm

NAME = "OPFARM_ALLOW_OPERATORS"


@pytest.mark.parametrize(
    ("own", "given", "passed"),
    [(None, {}, None), ("", {}, ""), ("aclnnA*", {}, "aclnnA*"), ("aclnnA*", {NAME: "aclnnB"}, "aclnnB")],
)
def test_the_images_own_patterns_stand_unless_others_are_set(monkeypatch, own, given, passed):
    docker, client = pytest.importorskip("docker"), MagicMock()
    client.api.create_container.side_effect = OSError("this is far enough")
    monkeypatch.setattr(docker, "from_env", lambda: client)
    monkeypatch.delenv(NAME, raising=False)
    if own is not None:
        monkeypatch.setenv(NAME, own)
    with pytest.raises(opfarm.Unavailable, match="far enough"), opfarm.container("image", environment=given):
        pass
    assert client.api.create_container.call_args.kwargs["environment"].get(NAME) == passed

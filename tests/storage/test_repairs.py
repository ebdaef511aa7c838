"""What is cut from the end of Redis's file before the embedded server starts."""

import pytest

from rolecall_manager.cluster.repairs import BLOCK, cut_zero_padding

COMMAND = b"*1\r\n$4\r\nPING\r\n"
SNAPSHOT = b"REDIS0009\xff" + b"\x07" * 5 + bytes(3)  # as Redis 6.2 leaves its one file after a rewrite


@pytest.mark.parametrize(
    ("found", "left"),
    [
        (COMMAND, COMMAND),
        (COMMAND + bytes(1), COMMAND),
        (COMMAND + bytes(2 * BLOCK + 1), COMMAND),
        (bytes(100), b""),
        (SNAPSHOT, SNAPSHOT),
        (SNAPSHOT + COMMAND + bytes(100), SNAPSHOT + COMMAND),
    ],
    ids=["whole", "one zero", "blocks of zeros", "only zeros", "a checksum", "zeros after a snapshot"],
)
def test_only_padding_is_cut(tmp_path, found, left):
    (file := tmp_path / "appendonly.aof").write_bytes(found)
    cut_zero_padding(tmp_path)
    assert file.read_bytes() == left

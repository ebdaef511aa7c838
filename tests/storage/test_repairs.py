"""What is cut from Redis's file before the embedded server starts."""

import pytest

from rolecall_manager.cluster.repairs import BLOCK, close_gaps, cut_zero_padding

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


VALUE = b"\r\n" + bytes(3) + COMMAND
LOOKS_LIKE_A_GAP = b"*2\r\n$4\r\nECHO\r\n$%d\r\n%s\r\n" % (len(VALUE), VALUE)
TORN = COMMAND[:10] + bytes(50) + COMMAND + bytes(5) + COMMAND


@pytest.mark.parametrize(
    ("found", "left"),
    [
        (COMMAND + bytes(1) + COMMAND + bytes(9000) + COMMAND, COMMAND * 3),
        (bytes(7) + COMMAND, COMMAND),
        (LOOKS_LIKE_A_GAP + bytes(7) + COMMAND[:9], LOOKS_LIKE_A_GAP + COMMAND[:9]),
        (COMMAND + TORN, COMMAND + TORN),
        (COMMAND + bytes(9) + COMMAND[4:], COMMAND + bytes(9) + COMMAND[4:]),
    ],
    ids=["two gaps", "at the start", "zeros in a value", "a command's end is lost", "its start is lost"],
)
def test_only_gaps_between_whole_commands_are_closed(tmp_path, found, left):
    (tmp_path / "appendonlydir").mkdir()
    (file := tmp_path / "appendonlydir/appendonly.aof.2.incr.aof").write_bytes(found)
    close_gaps(tmp_path)
    assert file.read_bytes() == left

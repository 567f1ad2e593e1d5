"""Trees and indexes of many pieces must be just what plain git makes."""

import errno
import hashlib
import random
import re
import zlib

import pygit2
import pytest

from herdbook import StorageError, open_vault
from herdbook.git import hashing, pack_file, rows, trees
from herdbook.git.index_file import GitIndex
from herdbook.git.rows import Rows
from herdbook.store import publish
from herdbook.system import files, flushing
from support import assert_whole, git, note

ROW = re.compile(rb"[a-z]+\0.{4}", re.S)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(rows, "_PIECE", 2)


def key(row):
    return row[:-5]


def test_every_version_keeps_its_rows_and_is_read_back_from_any_other():
    pick, versions = random.Random(0), [(Rows(key), {})]
    for _ in range(300):
        was, known = pick.choice(versions[-3:])
        now, known = was.copy(), dict(known)
        for _ in range(pick.choice((1, 1, 2, 20))):
            # So few bytes that the end of one row often looks like another.
            name = bytes(pick.choices(b"ab", k=pick.randint(1, 5)))
            row = name + b"\0" + bytes(pick.choices(b"a\0", k=4)) if pick.random() < 0.7 else None
            assert now.put(name, row) == bool(known.get(name))
            assert now.get(name) == row
            known[name] = row
        versions.append((now, known))
    for version, known in versions:
        expected = [row for _, row in sorted(known.items()) if row]
        assert (list(version), len(version)) == (expected, len(expected))
        data, other = b"head" + b"".join(version.parts()), pick.choice(versions)[0]
        assert list(other.next_version(ROW, data, 4)) == expected
        assert list(version.next_version(ROW, data, 4, 5)) == expected[:5]


def test_only_the_changed_pieces_are_read_again():
    each = [bytes([letter]) + b"\0data" for letter in b"bcdefghijklmnopqrstu"]
    was = Rows(key).next_version(ROW, b"".join(each))
    now = was.next_version(ROW, b"".join([b"a\0data", *each[:8], *each[9:]]))
    assert now.apart_from(was) == [b"a\0data", each[9]]


def test_a_hash_that_goes_on_from_another_is_the_same():
    pick, parts = random.Random(0), [b"%d" % number for number in range(12)]
    for _ in range(200):
        at = pick.randrange(len(parts))
        parts[at : at + pick.randint(0, 2)] = [b"%d" % at] * pick.randint(1, 2)
        hashing.expect([b"0", *parts[1:]])
        if pick.random() < 0.5:
            hashing.look_ahead()
        for some in (parts, parts[:-2]):
            assert hashing.sha1(some) == hashlib.sha1(b"".join(some)).digest()


@pytest.mark.parametrize("sizes", [(), (0,), (1, 65535, 65536, 0, 5000, 200_000), (70_000,) * 9])
def test_zlib_reads_a_tree_that_is_stored_in_parts(sizes):
    parts = [random.Random(size).randbytes(size) for size in sizes]
    assert zlib.decompress(pack_file.deflate(parts, "tree")) == b"".join(parts)


@pytest.fixture
async def wide(vault):
    await note(vault)
    async with vault.batch() as batch:
        for number in range(30):
            batch.write(name=f"Note {number}", type="project", body=f"Fact {number}.")
    return vault


def assert_as_git_has_it(path):
    assert_whole(path)
    git(path, "fsck", "--strict")  # Only this checks the index's sum.
    tree = git(path, "rev-parse", "HEAD^{tree}")
    assert str(pygit2.Repository(str(path)).index.write_tree()) == tree


async def test_two_writers_and_plain_git_take_turns(wide):
    async with open_vault(wide.path, sync=False) as other:
        for turn in range(3):
            made = await note(wide, f"Turn {turn}.", f"Turn {turn}")
            trees._recent.pop(git(wide.path, "rev-parse", "HEAD:memories/project"))
            await other.update(made.id, append="More.")
            (wide.path / f"{turn}.txt").write_text("By hand.\n")
            git(wide.path, "add", ".")
            git(wide.path, "commit", "-m", "By hand")
            hashing.look_ahead()
            await other.delete(made.id)
    assert_as_git_has_it(wide.path)


async def test_what_git_stages_while_the_index_is_being_written_stays(wide, monkeypatch):
    begin = publish._Work.begin_index

    def then_stage(work):
        begin(work)
        (wide.path / "mine.txt").write_text("Mine.\n")
        git(wide.path, "add", "mine.txt")

    monkeypatch.setattr(publish._Work, "begin_index", then_stage)
    await note(wide, "The host is alpha.", "Host")
    assert git(wide.path, "status", "--porcelain") == "A  mine.txt"
    assert not list((wide.path / ".git/herdbook/tmp").iterdir())


async def test_an_index_that_cannot_be_flushed_changes_nothing(wide, monkeypatch):
    flush, head = flushing.flush, git(wide.path, "rev-parse", "HEAD")

    def fail_for_an_index(path):
        if "/herdbook/tmp/" in str(path) and files.read_if_present(path).startswith(b"DIRC"):
            raise OSError(errno.ENOSPC, "No space left on device")
        flush(path)

    with monkeypatch.context() as patch:
        patch.setattr(flushing, "flush", fail_for_an_index)
        with pytest.raises(StorageError, match="Free some space"):
            await note(wide, "The host is alpha.", "Host")
    assert git(wide.path, "rev-parse", "HEAD") == head
    assert not list((wide.path / ".git/herdbook/tmp").iterdir())
    await note(wide, "The host is alpha.", "Host")
    assert_as_git_has_it(wide.path)


async def test_a_mark_is_seen_in_a_piece_that_was_read_before(wide):
    index = GitIndex(wide.path / ".git", wide.path / ".git/herdbook/tmp")
    first, *_, last = index.read().blobs()
    for path in (first, last):
        git(wide.path, "update-index", "--assume-unchanged", path)
        found = index.read()
    assert list(found.marks) == [first, last]

"""The judge of a repository tells damage from a program's packing."""

import os

import pytest
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.verdicts import Failure


def test_a_missing_object_fails_unless_it_was_on_its_way(tmp_path, monkeypatch):
    repo = Repo(tmp_path, os.environ)
    repo.git("init", "--quiet")
    repo.commit({"a": "text"})
    name = revision_of(b"text")
    loose, aside = tmp_path / ".git/objects" / name[:2] / name[2:], tmp_path / "aside"
    loose.rename(aside)
    with pytest.raises(Failure, match="fsck"):
        repo.expect_sound_objects()

    def then_it_arrives(*args):
        done = Repo.run(repo, *args)
        if aside.exists():
            aside.rename(loose)
        return done

    monkeypatch.setattr(repo, "run", then_it_arrives)
    repo.expect_sound_objects()
    assert loose.exists()

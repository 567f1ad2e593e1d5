"""What is made of shell lines and of tools' names."""

import pytest

from herdbook.hooks.read_only import is_reading_line
from herdbook.hooks.shell_reads import reads


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cat -n a 'sub/b c' missing sub", [("a", 1, None), ("sub/b c", 1, None)]),
        ("sed -n '1,5p;9p' a 2>/dev/null", [("a", 1, 5), ("a", 9, 9)]),
        ("cd sub && head -20 b\\ c", [("sub/b c", 1, 20)]),
        ("(cd sub; ls); head -n3 a", [("a", 1, 3)]),
        ("(cd sub; ls) && (cat a)", [("a", 1, None)]),
        ("tail -n +10 a | head -n 5", [("a", 10, 14)]),
        ("tail -5 a; bat -r 2:4 a", [("a", None, None), ("a", 2, 4)]),
        ('bash -lc "nl -ba a | sed -n 7,+2p"', [("a", 7, 9)]),
        ("rg -n -A 3 a sub a | head", [("a", None, None)]),
        ("grep a; rg -e x a", [("a", None, None)]),
        ("LC_ALL=C cat < a", [("a", 1, None)]),
        ("cat > x <<'E'\ncat a\nE\necho 'cat a' # cat a", []),
        ("cat a > copy", []),
        ("cat 'a", []),
    ],
)
def test_the_lines_that_are_read(tmp_path, line, expected):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a").touch(), (tmp_path / "sub/b c").touch()
    found = [(read.path, read.first, read.last) for read in reads(line, str(tmp_path))]
    assert found == [(f"{tmp_path.as_posix()}/{name}", *lines) for name, *lines in expected]


READING = r"""
ls -la && git -C x --no-pager log --oneline | head -5
rg -n 'a|b>c' src 2>&1 | sort | uniq -c; git status; git diff HEAD~1 2>/dev/null
find . -name '*.py' -exec wc -l {} \; | xargs -n 1 echo
for f in *.md; do sed -n '1,5p' "$f"; done
cat "$(git rev-parse --show-toplevel)/a"
awk 'NR>=3 {print $1}' a
git branch -a; git remote -v; git stash list; git config user.name; gh pr view 3
/opt/bin/herdbook add -n 'a > b'; python -P -m herdbook search x | jq .
sed -n '/new /p' a; node --version
"""
CHANGING = r"""
ls > a
cat a | tee b
sed -ni s/a/b/p a
find . -delete
find . -exec rm {} +
ls | xargs rm
echo $(rm a)
echo "`rm a`"
git branch new
git branch -D old
git stash
git config user.name x
git commit -m status
sort -o a a
awk '{print > "a"}' b
bash -c 'ls; rm a'
ls & rm a
diff <(rm a) b
"""


def test_lines_that_only_read():
    assert [line for line in READING.strip().split("\n") if not is_reading_line(line)] == []
    assert [line for line in CHANGING.strip().split("\n") if is_reading_line(line)] == []


def test_the_gate_goes_by_what_a_tool_does(agent):
    passing = """
        Read Grep Glob WebFetch TodoWrite ExitPlanMode AskUserQuestion Agent MCP:memory_write
        mcp__github__get_commit mcp_github_list_workflow_runs mcp__jira__searchIssues
        mcp__db__issue_read mcp__notes__memory_claim
    """
    held = "Edit Unknown mcp__a__get_or_create mcp__a__mark_read mcp__search__delete_index"
    assert [tool for tool in passing.split() if agent.is_denied(tool)] == []
    assert [tool for tool in held.split() if not agent.is_denied(tool)] == []
    assert not agent.is_denied("Write", file_path="~/.claude/plans/queue.md")

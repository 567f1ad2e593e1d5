"""The `herdbook` command. Nothing is imported until it is known what was asked for."""

import gc
import sys


def main() -> None:
    # Imports make many objects and little garbage. Collecting during them, and again at exit,
    # takes about a fifth of a short run. A command's imports stay under this threshold.
    gc.set_threshold(150_000, 20, 20)
    try:
        _dispatch()
    finally:
        gc.freeze()


def _dispatch() -> None:
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        # Unknown arguments are ignored: a usage error exits 2, which would block the agent.
        from herdbook.hooks.dispatch import run

        return run(sys.argv[2:])
    try:
        from herdbook.cli.app import app
        from herdbook.system import terminal

        terminal.prepare()
        # Or click would take `*` and `%NAME%` in a memory's text for the shell's.
        app.main(prog_name="herdbook", windows_expand_args=False)
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()

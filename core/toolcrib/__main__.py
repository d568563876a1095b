"""The start of the `toolcrib` command, and of `python -m toolcrib`."""

import gc


def run() -> None:
    """Run the command line as a process of its own."""
    # What these imports create lives until the exit. Keeping it from the garbage collector makes
    # a short command noticeably faster. Plugins are imported later, and collected as usual.
    gc.disable()
    from toolcrib.cli import main

    gc.freeze()
    gc.enable()
    main(prog_name="toolcrib")


if __name__ == "__main__":
    run()

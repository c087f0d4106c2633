"""Where the command starts."""

import atexit
import gc
import sys


def run() -> None:
    # On a small log, collecting during the imports and at exit would take a tenth of the run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        from sessiondoctor._cli.signals import handle_signals

        handle_signals()
        from sessiondoctor._cli.main import main
        from sessiondoctor._cli.starting import as_it_was_started

        with as_it_was_started(main.commands):
            main()
    except KeyboardInterrupt:
        sys.exit(130)  # `_errors.INTERRUPTED`, whose own import may be what was interrupted


if __name__ == "__main__":
    run()

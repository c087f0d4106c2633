"""Where the command starts."""

import atexit
import gc
import sys


def run() -> None:
    # On a small log, collecting during the imports and at exit would take a tenth of the run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        from sessiondoctor._cli.main import main
        from sessiondoctor._cli.starting import as_it_was_started, clean_up_on_signals
    except KeyboardInterrupt:
        sys.exit(130)
    clean_up_on_signals()
    with as_it_was_started(main.commands):
        main()


if __name__ == "__main__":
    run()

"""Where the frozen program starts, and each of its worker processes."""

import multiprocessing

from sessiondoctor.__main__ import run

if __name__ == "__main__":
    multiprocessing.freeze_support()
    multiprocessing.set_start_method("spawn")  # as on Windows and macOS, so that every build runs the same way
    run()

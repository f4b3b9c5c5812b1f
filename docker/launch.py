#!/opt/opfarm/bin/python
"""The images' `opfarm` command. Process 1 never gets a signal that it has no handler for, and imports take a while."""

import os
import signal
import sys

if __name__ == "__main__":
    if os.getpid() == 1:
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0 if sys.argv[1:2] == ["serve"] else 128 + signal.SIGTERM))

    from opfarm._cli import main

    main()

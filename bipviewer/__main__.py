"""`python -m bipviewer`."""

import sys

from bipviewer.cli.main import main

if __name__ == "__main__":
    sys.exit(main())

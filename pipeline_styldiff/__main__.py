"""`python -m pipeline_styldiff` and `accelerate launch -m pipeline_styldiff`: the same as `styldiff`."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())

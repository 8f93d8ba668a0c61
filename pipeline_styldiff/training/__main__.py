"""`accelerate launch -m pipeline_styldiff.training`: the same as `styldiff train`."""

import sys

from ..cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))

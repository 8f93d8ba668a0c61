"""Learns a style from a painting: accelerate launch training/train_styldiff.py --style PAINTING --output_dir DIR"""

import sys

from pipeline_styldiff.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))

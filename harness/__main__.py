import gc
import sys

from harness.cli.main import main

if __name__ == "__main__":
    # Imports and rows make many objects and little garbage, so frequent collections only cost time.
    gc.set_threshold(50_000)
    status = main(sys.argv[1:])
    gc.freeze()  # spares the collections at exit
    sys.exit(status)

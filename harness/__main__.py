import gc
import sys
import traceback

from harness.cli.main import main
from harness.redaction import hidden

if __name__ == "__main__":
    # Imports and rows make many objects and little garbage, so frequent collections only cost time.
    gc.set_threshold(50_000)
    sys.excepthook = lambda *error: print(hidden("".join(traceback.format_exception(*error))), file=sys.stderr)
    status = main(sys.argv[1:])
    gc.freeze()  # spares the collections at exit
    sys.exit(status)

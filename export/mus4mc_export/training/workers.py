"""Keep training's worker processes from outliving it. Workers import this first, so it stays light."""

import os
import threading
import time

_SECONDS_BETWEEN_CHECKS = 0.5


def exit_with_parent(parent: int) -> None:
    """End this process once `parent` has gone. A parent that gets SIGKILL cannot tell its workers itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_SECONDS_BETWEEN_CHECKS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

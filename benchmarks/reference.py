"""The yardstick for start-up times: loading OpenBB's command map, which `import openbb` and its servers all do.

python -m benchmarks.reference
"""

import os
import subprocess
import sys
import time

_LOAD = "from openbb_core.app.router import CommandMap; assert CommandMap().map; import os; os._exit(0)"


def command_map_seconds(python: str = sys.executable) -> float:
    """Wall time of a fresh process that loads the command map. It is spared its teardown, so ratios err against us."""
    began = time.perf_counter()
    subprocess.run([python, "-c", _LOAD], check=True, env=os.environ | {"OPENBB_AUTO_BUILD": "false"})
    return time.perf_counter() - began


if __name__ == "__main__":
    print(f"OpenBB's command map loads in {command_map_seconds():.1f} s")

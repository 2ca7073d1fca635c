"""Run a command, and sample what its threads do: `python phases.py OUT.json ARGUMENT...`."""

import json
import re
import sys
import threading
import time
import traceback
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FrameType

# The innermost frame that matches decides, by its `file:function`.
PHASES = {
    "starting": r"importlib|session.py:(_c_api|open_sig|Session.__init__)|/tracing_compilation.py"
    r":_create|networks/(build|weights|imagenet).py|Stepper.__init__",
    "reading": r"glomkeras/(slides/(?!pyramid)|annotations/reading|data/(manifest|canvas))",
    "augmenting": r"glomkeras/data/(patches|views|puzzles|class_batches|tissue_patches)",
    "network": r"Stepper.(train|test)$|Model.predict$|predict_on_batch",
    "writing": r"glomkeras/(files|reports/|slides/pyramid|annotations/writing|serving/saved_model"
    r"|inference/(results|views|cohort)|training/(checkpoint|history)|evaluation/gallery)",
}
_INTERVAL = 0.02


def phase_of(frame: FrameType) -> str:
    for it, _ in traceback.walk_stack(frame):
        if phase := _phase_of_code(it.f_code):
            return phase
    return "other"


@cache
def _phase_of_code(code: CodeType) -> str | None:
    place = f"{code.co_filename}:{code.co_qualname}"
    return next((name for name, it in PHASES.items() if re.search(it, place)), None)


def sample(cpu: Counter[str], running: list[bool], stop: threading.Event) -> None:
    """Threads that Python does not know are TensorFlow's, so their time is the network's."""
    used: dict[int, float] = {}
    while not stop.wait(_INTERVAL):
        phases = {thread: phase_of(frame) for thread, frame in sys._current_frames().items()}
        running.append("network" in phases.values())
        for thread, phase in (phases | {threading.get_ident(): "sampling"}).items():
            if thread not in sys._current_frames():
                continue
            clock = time.pthread_getcpuclockid(thread)
            with suppress(OSError):  # it has just ended
                now = time.clock_gettime(clock)
                cpu.update({phase: now - used.get(clock, 0)})
                used[clock] = now
    cpu.update({"network": time.process_time() - sum(used.values())})
    del cpu["sampling"]


if __name__ == "__main__":
    cpu: Counter[str] = Counter()
    running: list[bool] = []
    stop = threading.Event()
    (sampler := threading.Thread(target=sample, args=[cpu, running, stop])).start()
    try:
        from glomkeras.cli.main import main

        main(sys.argv[2:], standalone_mode=False)
    finally:
        stop.set()
        sampler.join()
    Path(sys.argv[1]).write_text(json.dumps({"cpu": cpu, "network_running": running}))

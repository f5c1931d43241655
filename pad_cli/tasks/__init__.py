"""The tasks, a folder each. A folder's `__init__` declares its task; flags, help and summary follow from that.

`pad --help` reads those declarations, so they import nothing that needs numpy.
"""

from pad_cli.tasks.compare import COMPARE
from pad_cli.tasks.denoise import DENOISE
from pad_cli.tasks.envelope import CASCADE, DEMODULATE
from pad_cli.tasks.events import EVENTS
from pad_cli.tasks.spectrum import SPECTRUM
from pad_cli.tasks.synth import SYNTH
from pad_cli.tasks.task import Task
from pad_cli.tasks.view import VIEW
from pad_cli.tasks.vocode import VOCODE

TASKS: dict[str, Task] = {
    task.name: task for task in (DEMODULATE, VIEW, CASCADE, EVENTS, SPECTRUM, VOCODE, DENOISE, COMPARE, SYNTH)
}

"""Small programs that the plugin must get right, each with the best form known."""

from .absorbed import ABSORBED
from .case import IMPORT_MODES, Case
from .channels_last import CHANNELS_LAST
from .graphs import GRAPHS
from .regions import REGIONS
from .shuffles import SHUFFLES

CASES = [*SHUFFLES, *REGIONS, *GRAPHS, *ABSORBED, *CHANNELS_LAST]

__all__ = ["ABSORBED", "CASES", "CHANNELS_LAST", "GRAPHS", "IMPORT_MODES", "REGIONS", "SHUFFLES", "Case"]

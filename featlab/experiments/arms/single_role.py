"""The arms that differ only in the role of the extra features."""

from featlab.experiments.arm import Arm

ARMS = (
    Arm("STD", "drop", "The baseline: the extra features are unused.", order=0),
    Arm("STD+IN", "input", "The extra features are inputs.", order=1),
    Arm("STD+OUT", "output", "The extra features are predicted beside the target.", order=2),
    Arm("STD+BOTH", "both", "Input and output, with no path from one to the other.", order=3),
    Arm("STD+SHUFFLED", "shuffled", "A control: outputs with shuffled rows.", 4, is_control=True),
)

"""One bit for each thing that can be wrong with a channel, in the order of `ReasonCode`."""

FLAT = 1 << 0
RAILED = 1 << 1
MISSING = 1 << 2
BLINK = 1 << 3
MUSCLE = 1 << 4
MOTION = 1 << 5
POP = 1 << 6
MAINS = 1 << 7
POOR_CONTACT = 1 << 8
NO_CONTACT = 1 << 9
UNSETTLED = 1 << 10
BRIDGED = 1 << 11
WRONG_RATE = 1 << 12

DEAD = FLAT | RAILED | MISSING | NO_CONTACT

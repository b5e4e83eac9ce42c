"""How far a controller goes with a run."""

from enum import Enum


class Mode(Enum):
    FOLLOW = "start it if need be, and stay to the end"
    LAUNCH = "start it if need be, collect what is there, and leave"
    PEEK = "collect what is there, and start nothing"

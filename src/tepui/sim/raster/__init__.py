"""A rasteriser that works in 2x2 quads, and runs any target's vertex and fragment code."""

from tepui.sim.raster.draw import Draw, Geometry, draw
from tepui.sim.raster.output import Framebuffer
from tepui.sim.raster.state import State

__all__ = ["Draw", "Framebuffer", "Geometry", "State", "draw"]

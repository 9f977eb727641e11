"""Take known values out of what a tool or a program gives back, and put their refs in their place."""

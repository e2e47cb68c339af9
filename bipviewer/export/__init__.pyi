from .tiles import GridStyle as GridStyle

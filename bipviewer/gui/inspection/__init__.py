"""Views of what the features are, and of how they describe a patch."""

from bipviewer.gui.inspection.feature_inspector import FeatureInspector
from bipviewer.gui.inspection.grid_sorter import GridSorter
from bipviewer.gui.inspection.patch_inspector import PatchInspector
from bipviewer.gui.inspection.population_view import PopulationView

__all__ = ["FeatureInspector", "GridSorter", "PatchInspector", "PopulationView"]

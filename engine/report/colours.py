"""The colours of everything that is printed, and those of a chest, which the window shares."""

# Okabe and Ito's colours, which stay apart under every common colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
INK, FAINT = "#222222", "#999999"

# The right lung and its lobes are warm and the left cool. Neighbours differ in lightness too.
SIDE_COLOURS = {"right": "#e69f00", "left": "#56b4e9", "both": "#b8c4d0"}
LOBE_COLOURS = ("#f0e442", "#ffd9ad", "#d55e00", "#b3ecff", "#2f6fe4")
# From specks to bullae, steadily lighter.
HOLE_COLOURS = ("#8a3fe0", "#dd35cf", "#ff5c9d", "#ffa6c9")
# Lung below a threshold of the user's own, where holes are not sized.
THRESHOLD_COLOUR = "#b58cff"
AIRWAY_COLOUR, DENSE_COLOUR, FISSURE_COLOUR = "#00d9c0", "#6fd13a", "#ffffff"
# Tissue of one chest for which another has no match.
UNMATCHED_COLOURS = {"holes": HOLE_COLOURS[1], "dense": DENSE_COLOUR}
BRAIN_UNMATCHED_COLOURS = {
    "Darker than the other brain nearby": UNMATCHED_COLOURS["holes"],
    "Brighter": UNMATCHED_COLOURS["dense"],
}
# From a cheap pair of ROIs to a costly one, without the green of dense lung.
COST_COLOURS = ("#3f55a8", "#9a9fae", "#fde725")

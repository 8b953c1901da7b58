"""The indices into the parameter vector of a cluster's population."""

LOG_AGE = 0  # log10 of the age in years
EXTINCTION = 1  # A_V, in mag
MODULUS = 2  # distance modulus, in mag
METALLICITY = 3  # [M/H], in dex
# The parameters above define the isochrone. The others are nuisance parameters, whose logarithms are natural.
N_ISOCHRONE_PARAMETERS = 4
LOG_EXTINCTION_STD = 4  # log of the standard deviation of A_V within the cluster, in mag
LOG_FIELD_ODDS = 5  # log odds that a member is a field star
SLOPE_OFFSET = 6  # change in the exponent of the mass function
LOG_INCOMPLETENESS = 7  # log odds that a star at the faint limit is missing
LOG_NOISE_FACTOR = 8  # log of a multiplier of the colour errors, which crowding increases
LOG_INCOMPLETENESS_SCALE = 9  # log of the e-folding scale in G of the odds that a star is missing, in mag
BACKGROUND_BP = 10  # BP of the flux that neighbours and the sky add to every star, in mag
BRANCH_POSITION = 11  # centre of the horizontal branch, as a fractional index into `components.BRANCH_NODES_MAG`
HOT_COLOUR_OFFSET = 12  # error in the BP-RP of hot stars, due to rotation and to the extinction law, in mag
N_PARAMETERS = 13

"""Gaia's columns and releases. Column names are compared regardless of letter case and punctuation."""

from typing import NamedTuple


class Column(NamedTuple):
    """A Gaia Archive column's unit and aliases."""

    unit: str = ""
    # The names that VizieR, TOPCAT and the marts use. If a file has several, the first in this tuple is selected.
    aliases: tuple[str, ...] = ()


_RA_ALIASES = ("right_ascension", "RA_hms", "ra_hours", "ra_rad", "RAB1950", "RA1950", "RAB1900", "RA1900")
_DEC_ALIASES = (
    "_DE.icrs",
    "_DE",
    "declination",
    "Dec_dms",
    "dec_rad",
    "DEB1950",
    "DE1950",
    "Dec1950",
    "DEB1900",
    "DE1900",
)
ID_COLUMNS = {
    "source_id": Column(
        "", ("Source", "GaiaDR4", "GaiaDR3", "GaiaEDR3", "GaiaDR2", "GaiaDR1", "gaia_source_id", "gaia_id")
    ),
    "designation": Column("", ("DR4Name", "DR3Name", "EDR3Name", "DR2Name")),
}
STRING_COLUMNS = {"tycho2_id": Column("", ("TYC2", "TYC"))}
MEASUREMENT_COLUMNS = {
    "ref_epoch": Column("", ("Epoch", "epoch_year")),
    "ra": Column("deg", ("RA_ICRS", "RAdeg", "RAJ2000", "_RAJ2000", "_RA.icrs", "_RA", *_RA_ALIASES)),
    "dec": Column("deg", ("DE_ICRS", "DEdeg", "dec_deg", "DE", "DEJ2000", "DECJ2000", "_DEJ2000", *_DEC_ALIASES)),
    "ra_error": Column("mas", ("e_RA_ICRS", "e_RAdeg")),
    "dec_error": Column("mas", ("e_DE_ICRS", "e_DEdeg")),
    "parallax": Column("mas", ("Plx", "parallax_mas")),
    "parallax_error": Column("mas", ("e_Plx", "parallax_error_mas", "parallax_err")),
    "tentative_parallax_bias": Column("mas", ("tentative_parallax_bias_mas",)),
    "parallax_over_error": Column("", ("RPlx",)),
    "pmra": Column("mas/yr", ("pmra_mas_yr", "pmra_cosdec")),
    "pmra_error": Column("mas/yr", ("e_pmRA", "pmra_error_mas_yr", "pmra_err")),
    "pmdec": Column("mas/yr", ("pmDE", "pmdec_mas_yr")),
    "pmdec_error": Column("mas/yr", ("e_pmDE", "e_pmdec", "pmdec_error_mas_yr", "pmdec_err")),
    "ra_dec_corr": Column("", ("RADEcor",)),
    "ra_parallax_corr": Column("", ("RAPlxcor",)),
    "ra_pmra_corr": Column("", ("RApmRAcor",)),
    "ra_pmdec_corr": Column("", ("RApmDEcor",)),
    "dec_parallax_corr": Column("", ("DEPlxcor",)),
    "dec_pmra_corr": Column("", ("DEpmRAcor",)),
    "dec_pmdec_corr": Column("", ("DEpmDEcor",)),
    "parallax_pmra_corr": Column("", ("PlxpmRAcor",)),
    "parallax_pmdec_corr": Column("", ("PlxpmDEcor",)),
    "pmra_pmdec_corr": Column("", ("pmRApmDEcor",)),
    "astrometric_params_solved": Column("", ("Solved",)),
    "astrometric_excess_noise": Column("mas", ("epsi",)),
    "nu_eff_used_in_astrometry": Column("", ("nueff",)),
    "pseudocolour": Column("", ("pscol",)),
    "ruwe": Column(),
    "phot_g_mean_mag": Column("mag", ("Gmag",)),
    "phot_bp_mean_mag": Column("mag", ("BPmag",)),
    "phot_rp_mean_mag": Column("mag", ("RPmag",)),
    "phot_g_mean_flux": Column("", ("FG",)),
    "phot_bp_mean_flux": Column("", ("FBP",)),
    "phot_rp_mean_flux": Column("", ("FRP",)),
    "bp_rp": Column("mag", ("bp_rp_mag",)),
    "bp_g": Column("mag"),
    "g_rp": Column("mag"),
    "radial_velocity": Column("km/s", ("RV", "radial_velocity_km_s")),
    "radial_velocity_error": Column("km/s", ("e_RV", "radial_velocity_error_km_s")),
    "dr2_radial_velocity": Column("km/s", ("RVDR2",)),
    "dr2_radial_velocity_error": Column("km/s", ("e_RVDR2",)),
    "l": Column("deg", ("GLON", "l_deg", "gal_l", "gal_lon", "galactic_longitude", "lii")),
    "b": Column("deg", ("GLAT", "b_deg", "gal_b", "gal_lat", "galactic_latitude", "bii")),
    "ecl_lon": Column("deg", ("ELON",)),
    "ecl_lat": Column("deg", ("ELAT",)),
    # In a cluster catalogue, this is the radius that contains half of the members.
    "r50": Column("deg", ("r50_deg", "rad50")),
    "half_radius_deg": Column("deg", ("half_radius",)),
}
COLUMNS = ID_COLUMNS | STRING_COLUMNS | MEASUREMENT_COLUMNS
# Gaia has no Galactic proper motions. They are read only to derive `pmra` and `pmdec`, and are stored unchanged.
INPUT_COLUMNS = COLUMNS | {
    "pml": Column("mas/yr", ("pm_l_cosb", "pmGLON", "mu_l", "mu_l_cosb")),
    "pmb": Column("mas/yr", ("pmGLAT", "mu_b")),
    "pml_error": Column("mas/yr", ("pm_l_cosb_error", "e_pml", "e_pmGLON", "pml_err")),
    "pmb_error": Column("mas/yr", ("e_pmb", "e_pmGLAT", "pmb_err")),
    "pml_pmb_corr": Column(),
}
ASTROMETRY_COLUMNS = ("ra", "dec", "parallax", "pmra", "pmdec")
RADIUS_COLUMNS = ("r50", "half_radius_deg")
# The pairs of columns that can supply positions and proper motions, in order of preference.
POSITION_PAIRS = (("ra", "dec"), ("l", "b"), ("ecl_lon", "ecl_lat"))
MOTION_PAIRS = (("pmra", "pmdec"), ("pml", "pmb"))
POSITION_COLUMNS = tuple(name for pair in POSITION_PAIRS for name in pair)
_CORRELATION_COLUMNS = [name for name in MEASUREMENT_COLUMNS if name.endswith("_corr")]
# The valid range of a column that is not in VALID_RANGES.
DEFAULT_VALID_RANGE = (-1e15, 1e15)
# The valid (min, max) for a star, in Gaia Archive units, with a margin beyond the extremes of every release.
VALID_RANGES = {
    **dict.fromkeys(("ra", "l", "ecl_lon"), (-360.0, 360.0)),
    **dict.fromkeys(("dec", "b", "ecl_lat"), (-90.0, 90.0)),
    "parallax": (-2e3, 2e3),
    **dict.fromkeys(("pmra", "pmdec", "pml", "pmb"), (-2e4, 2e4)),
    "parallax_error": (0.0, 2e3),
    "tentative_parallax_bias": (-2.0, 2.0),
    **dict.fromkeys(("ra_error", "dec_error", "pmra_error", "pmdec_error"), (0.0, 2e4)),
    **dict.fromkeys(_CORRELATION_COLUMNS, (-1.0, 1.0)),
    **dict.fromkeys(("phot_g_mean_mag", "phot_bp_mean_mag", "phot_rp_mean_mag"), (-8.0, 35.0)),
    **dict.fromkeys(("bp_rp", "bp_g", "g_rp"), (-8.9, 15.0)),
    **dict.fromkeys(("radial_velocity", "dr2_radial_velocity"), (-3e3, 3e3)),
    **dict.fromkeys(("radial_velocity_error", "dr2_radial_velocity_error", "ruwe"), (0.0, 900.0)),
    **dict.fromkeys(("nu_eff_used_in_astrometry", "pseudocolour"), (-50.0, 50.0)),
    "astrometric_excess_noise": (0.0, 2e4),
}
# In these columns an out-of-range value is kept unless it is a known sentinel, so that `stars` can flag its row.
FLAGGED_IF_OUT_OF_RANGE = {
    *POSITION_COLUMNS,
    *ASTROMETRY_COLUMNS,
    "parallax_error",
    "pmra_error",
    "pmdec_error",
    *_CORRELATION_COLUMNS,
}
# EDR3 repeats DR2's radial velocities under these names.
EDR3_VELOCITY_COLUMNS = {"dr2_radial_velocity": "radial_velocity", "dr2_radial_velocity_error": "radial_velocity_error"}
# In these columns, a frequent exact 0 is a sentinel value that a spreadsheet or script wrote for null.
ZERO_SENTINEL_COLUMNS = (
    "phot_g_mean_mag",
    "phot_bp_mean_mag",
    "phot_rp_mean_mag",
    "bp_rp",
    "radial_velocity",
    "radial_velocity_error",
    "dr2_radial_velocity",
    "ruwe",
)


class Release(NamedTuple):
    """A release's reference epoch (Julian years), its `solution_id` value and its VizieR catalogue number."""

    epoch: float
    solution_id: int | None = None
    vizier: str | None = None


RELEASES = {
    "DR1": Release(2015.0, 1635378410781933568, "I/337"),
    "DR2": Release(2015.5, 1635721458409799680, "I/345"),
    "EDR3": Release(2016.0, 1636042515805110273, "I/350"),
    "DR3": Release(2016.0, 1636148068921376768, "I/355"),
    "DR4": Release(2017.5, 1636464728270176263),
}
# Columns that only these releases have. A non-null tentative_parallax_bias also identifies DR4.
RELEASE_SPECIFIC_COLUMNS = {
    ("DR1",): ("astrometric_delta_q", "astrometric_priors_used", "astrometric_relegation_factor"),
    ("DR2",): ("teff_val", "a_g_val", "e_bp_min_rp_val", "astrometric_pseudo_colour", "mean_varpi_factor_al"),
    ("EDR3",): ("dr2_radial_velocity", "RVDR2", "dr2_rv_nb_transits"),
    ("EDR3", "DR3", "DR4"): (
        *("nu_eff_used_in_astrometry", "nueff", "pseudocolour", "pscol"),
        *("ipd_frac_multi_peak", "IPDfmp", "ipd_gof_harmonic_amplitude", "IPDgofha"),
    ),
    ("DR3", "DR4"): ("teff_gspphot", "has_xp_continuous", "non_single_star", "grvs_mag", "GRVSmag"),
    ("DR4",): ("astrometric_params", "astrometry_origin", "unreliable_astrometry", "has_epoch_astrometry"),
}
# The release name of simulated stars.
SIMULATED = "SIM"

# Common row limits of the Gaia Archive's forms and services, astroquery, VizieR and ADQL TOP clauses.
ROW_LIMITS = frozenset({50, 500, 2_000, 3_000, 10_000, 50_000, 100_000, 500_000, 1_000_000, 3_000_000})

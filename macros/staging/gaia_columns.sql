{#
    Return the measurement columns of `stars`, as a dictionary from each name to its name in the Gaia Archive (`raw`),
    its valid range (`min`, `max`), if any, and whether it is `required`.
#}
{% macro get_gaia_columns() %}
    {{ return({
        'ra_deg': {'raw': 'ra', 'min': 0, 'max': 360, 'required': true},
        'dec_deg': {'raw': 'dec', 'min': -90, 'max': 90, 'required': true},
        'parallax_mas': {'raw': 'parallax', 'min': -2000, 'max': 2000},
        'parallax_error_mas': {'raw': 'parallax_error', 'min': 0, 'max': 2000},
        'pmra_mas_yr': {'raw': 'pmra', 'min': -20000, 'max': 20000},
        'pmra_error_mas_yr': {'raw': 'pmra_error', 'min': 0, 'max': 20000},
        'pmdec_mas_yr': {'raw': 'pmdec', 'min': -20000, 'max': 20000},
        'pmdec_error_mas_yr': {'raw': 'pmdec_error', 'min': 0, 'max': 20000},
        'parallax_pmra_corr': {'raw': 'parallax_pmra_corr', 'min': -1, 'max': 1},
        'parallax_pmdec_corr': {'raw': 'parallax_pmdec_corr', 'min': -1, 'max': 1},
        'pmra_pmdec_corr': {'raw': 'pmra_pmdec_corr', 'min': -1, 'max': 1},
        'g_mag': {'raw': 'phot_g_mean_mag'},
        'bp_rp_mag': {'raw': 'bp_rp'},
        'ruwe': {'raw': 'ruwe'},
        'radial_velocity_km_s': {'raw': 'radial_velocity'},
        'radial_velocity_error_km_s': {'raw': 'radial_velocity_error'},
    }) }}
{% endmacro %}

{#
    Return the astrometric solution's columns in `stars`, as a dictionary from each name to its name in the Gaia
    Archive. The search uses them to assess parallaxes.
#}
{% macro get_solution_columns() %}
    {{ return({
        'nu_eff_per_um': 'nu_eff_used_in_astrometry',
        'pseudocolour_per_um': 'pseudocolour',
        'astrometric_params_solved': 'astrometric_params_solved',
        'excess_noise_mas': 'astrometric_excess_noise',
        'tentative_parallax_bias_mas': 'tentative_parallax_bias',
    }) }}
{% endmacro %}

{# Return a SQL expression that reads the raw column `column_name` as a double, or null if the dataset lacks it. #}
{% macro read_measurement(column_name) -%}
    {{ 'cast(' ~ (adapter.quote(column_name) if has_raw_column(column_name) else 'null') ~ ' as double)' }}
{%- endmacro %}

{# Return a dictionary from each release to its reference epoch in Julian years. #}
{% macro get_gaia_epochs() %}
    {{ return({'DR1': 2015.0, 'DR2': 2015.5, 'EDR3': 2016.0, 'DR3': 2016.0, 'DR4': 2017.5, 'SIM': 2016.0}) }}
{% endmacro %}

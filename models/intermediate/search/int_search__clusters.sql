{%- set galactic = compute_galactic_coordinates('ra_deg', 'dec_deg') %}
{#- A typical cluster is 2 pc deep, which spreads parallax and motion by the fraction depth_kpc * parallax_mas. #}
{%- set depth_kpc = 0.002 %}
{#-
    Gaia's errors are correlated across a cluster, which sets a floor on the error of its mean parallax (mas) and proper
    motion (mas/yr), independent of the member count (Lindegren et al. 2018, 2021). EDR3's 0.01 mas is combined in
    quadrature with an equal residual of the zero point correction. DR4's floors are those that Kalkayotl quotes from
    Lindegren et al. (2026): at most 0.005 mas, and 0.4 of DR3's in proper motion. Any other or unknown release gets
    DR2's floors, `default_error_floors`.
#}
{%- set error_floors = {
    'DR1': (0.3, 0.3), 'EDR3': (0.014, 0.02), 'DR3': (0.014, 0.02), 'DR4': (0.005, 0.008), 'SIM': (0.01, 0.02),
} %}
{%- set default_error_floors = (0.043, 0.066) %}
{#- This is the median tentative_parallax_bias of 25 bright DR4 stars. It is the zero point if no member has a bias. #}
{%- set typical_bias_mas = -0.056 %}
{#- This parallax error is added in proportion to the weighted fraction of members without a bias. #}
{%- set missing_bias_error_mas = 0.056 %}
{#- The flag missing_parallax_bias is raised above this weighted fraction. #}
{%- set max_missing_bias_fraction = 0.5 %}
{%- set flag_conditions = {
    'blended': 'is_blended',
    'cut_by_edge': 'is_cut_by_edge',
    'unknown_release': 'likely_release is null',
    'missing_parallax_bias': 'missing_bias_fraction > ' ~ max_missing_bias_fraction,
    'suspect_astrometry': 'has_suspect_astrometry',
    'suspect_field': 'has_suspect_field',
} %}
{#- The standard error of a normal sample's median is this many interquartile ranges, divided by sqrt(n). #}
{%- set median_error_per_iqr = 0.93 %}
{#- The projection of a group's velocity varies too much to be averaged above this mean offset from its centre. #}
{%- set wide_offset_deg = 10 %}
{#- The space velocity of such a group requires this many radial velocities. #}
{%- set min_radial_velocities = 3 %}
{%- set star_axes, centre_axes = compute_sky_axes(), compute_sky_axes('centre_ra_deg', 'centre_dec_deg') %}

with probable_members as (

    select
        *,
        count_if(is_tail) over (partition by cluster_id) as n_tail_members
    from {{ ref('int_search__members') }}
    where probability >= {{ adapter.get_threshold('MEMBER_PROBABILITY') }}

),

weighted_members as (

    -- A member's weight is its probability divided by its variance, which includes the cluster's intrinsic spread.
    select
        *,
        avg(hypot(pmra_mas_yr, pmdec_mas_yr)) over (partition by cluster_id) as speed_mas_yr,
        probability / (parallax_variance + pow({{ depth_kpc }} * pow(model_parallax_mas, 2), 2)) as parallax_weight,
        probability
        / (motion_variance + pow(dispersion_mas_yr, 2) + pow({{ depth_kpc }} * model_parallax_mas * speed_mas_yr, 2))
            as motion_weight
    from probable_members
    where not is_tail

),

members_with_bias_coverage as (

    -- zero_point_mas is null only for a DR4 star without tentative_parallax_bias.
    select
        *,
        sum(if(zero_point_mas is null, parallax_weight, 0)) over (partition by cluster_id)
        / sum(parallax_weight) over (partition by cluster_id) as missing_bias_fraction
    from weighted_members

),

members_with_offsets as (

    {{ add_centre_offsets('members_with_bias_coverage', 'cluster_id') }}

),

-- A wide group's motion is the median of its members' space velocities, resolved along the axes at its centre.
members_with_velocities as (

    select
        *,
        avg(offset_deg) over (partition by cluster_id) > {{ wide_offset_deg }}
        and count(radial_velocity_km_s) over (partition by cluster_id) >= {{ min_radial_velocities }} as is_wide,
        {% for direction in ('east', 'north') %}
            {{ compute_transverse_velocity(direction ~ '_mas_yr', 'try_divide(1000, parallax_mas)') }}
            + radial_velocity_km_s * (
                {% for axis in star_axes -%}
                    {{ star_axes[axis].radial }} * {{ centre_axes[axis][direction] }} {{ '+' if not loop.last }}
                {% endfor %}
            ) as {{ direction }}_km_s,
        {% endfor %}
        if(
            is_wide,
            {{ compute_transverse_velocity('radial_mas_yr', 'try_divide(1000, parallax_mas)') }}
            + radial_velocity_km_s * cos(radians(offset_deg)),
            radial_velocity_km_s
        ) as centre_radial_km_s
    from members_with_offsets

),

cluster_aggregates as (

    select
        cluster_id,
        max(given_name) as given_name,
        concat_ws(
            ',',
            {% for flag, condition in flag_conditions.items() -%}
                if(any({{ condition }}), '{{ flag }}', null){{ ', ' if not loop.last }}
            {%- endfor %}
        ) as flags,
        count(*) as n_members,
        max(n_tail_members) as n_tail_members,
        max(significance) as significance,
        max(false_alarm_probability) as false_alarm_probability,
        max(centre_ra_deg) as ra_deg,
        max(centre_dec_deg) as dec_deg,
        sqrt(avg(pow(offset_deg, 2)) / 2 / count(*)) as centre_error_deg,
        sum(parallax_weight * parallax_mas) / sum(parallax_weight) as parallax_mean,
        {% for direction in ('east', 'north') %}
            coalesce(
                median(if(is_wide, {{ direction }}_km_s, null)) * parallax_mean
                / ({{ compute_transverse_velocity(1, 1000) }}),
                sum(motion_weight * {{ direction }}_mas_yr) / sum(motion_weight)
            ) as {{ direction }}_mean,
        {% endfor %}
        1 / sum(parallax_weight) as parallax_mean_variance,
        1 / sum(motion_weight) as motion_mean_variance,
        median(offset_deg) as half_radius_deg,
        percentile(offset_deg, 0.9) as radius_deg,
        max(dispersion_mas_yr) as dispersion_mas_yr,
        count(radial_velocity_km_s) as n_radial_velocities,
        -- The median is robust to the outlying radial velocities of binaries.
        median(centre_radial_km_s) as radial_velocity_km_s,
        greatest(
            {{ median_error_per_iqr }}
            * nullif(percentile(centre_radial_km_s, 0.75) - percentile(centre_radial_km_s, 0.25), 0),
            median(radial_velocity_error_km_s)
        ) / sqrt(nullif(count(radial_velocity_km_s), 0)) as radial_velocity_error_km_s,
        {% for name in ('parallax_floor', 'motion_floor') %}
            {%- set floor_index = loop.index0 %}
            case max(likely_release)
                {% for release, release_floors in error_floors.items() %}
                    when '{{ release }}' then {{ release_floors[floor_index] }}d
                {% endfor %}
                else {{ default_error_floors[floor_index] }}d
            end as {{ name }},
        {% endfor %}
        {{ missing_bias_error_mas }}d * max(missing_bias_fraction) as bias_error_mas,
        coalesce(
            sum(parallax_weight * zero_point_mas) / sum(if(zero_point_mas is null, null, parallax_weight)),
            {{ typical_bias_mas }}d
        ) as parallax_zero_point_mas
    from members_with_velocities
    group by cluster_id

),

clusters_with_distances as (

    select
        *,
        sqrt(parallax_mean_variance + pow(parallax_floor, 2) + pow(bias_error_mas, 2)) as parallax_error_mas,
        if(parallax_mean > parallax_zero_point_mas, 1000 / (parallax_mean - parallax_zero_point_mas), null)
            as distance_pc,
        parallax_error_mas * pow(distance_pc, 2) / 1000 as distance_error_pc
    from cluster_aggregates

)

select
    cluster_id,
    given_name,
    flags,
    n_members,
    n_tail_members,
    significance,
    false_alarm_probability,
    ra_deg,
    dec_deg,
    centre_error_deg,
    {{ galactic.l_deg }} as l_deg,
    {{ galactic.b_deg }} as b_deg,
    east_mean as pmra_mas_yr,
    sqrt(motion_mean_variance + pow(motion_floor, 2)) as pmra_error_mas_yr,
    north_mean as pmdec_mas_yr,
    sqrt(motion_mean_variance + pow(motion_floor, 2)) as pmdec_error_mas_yr,
    parallax_mean as parallax_mas,
    parallax_error_mas,
    parallax_zero_point_mas,
    distance_pc,
    distance_error_pc,
    half_radius_deg,
    radius_deg,
    dispersion_mas_yr,
    radial_velocity_km_s,
    radial_velocity_error_km_s,
    n_radial_velocities
from clusters_with_distances

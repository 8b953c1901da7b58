{#- Hunt & Reffert (2024) classify a group as bound if the mass within its Jacobi radius is at least this. #}
{%- set min_bound_mass_msun = 40 %}
{#- A globular cluster is at least this old, and meets one of the next two conditions. #}
{%- set globular_log_age = 9.8 %}
{#- Old open clusters have a higher metallicity than this. #}
{%- set globular_metallicity_dex = -0.6 %}
{#- Old open clusters have a lower mass than this. #}
{%- set globular_mass_msun = 15000 %}
{#- Extinction can bias a globular cluster's fitted age low, so this age suffices for a very massive cluster. #}
{%- set massive_log_age = 9.0 %}
{#- No open cluster older than massive_log_age exceeds this mass. #}
{%- set massive_mass_msun = 50000 %}
{#- A cluster of at least this age is also globular if it does not rotate with the disc. #}
{%- set halo_log_age = 9.5 %}
{#- Over 99% of old open clusters move across the line of sight at less than this, relative to a circular orbit. #}
{%- set halo_speed_km_s = 100 %}
{#- Few real clusters, but most groups of field stars, have a sequence_probability below this. #}
{%- set min_sequence_probability = 0.05 %}
{#- In equilibrium, M = this factor * sigma^2 * r / G, for the projected half radius r (Portegies Zwart et al. 2010). #}
{%- set virial_factor = 9.75 %}
{#- The gravitational constant, in pc (km/s)^2 per solar mass. #}
{%- set gravity = 0.004301 %}
{#- The time in which 1 km/s covers 1 pc, in Myr. #}
{%- set myr_per_pc_km_s = 0.9778 %}
{#- Binary orbits may add up to this much to the measured dispersion of a bound cluster, in quadrature. #}
{%- set binary_dispersion_km_s = 1 %}
{#- Field stars among the members may add up to this much. #}
{%- set field_dispersion_mas_yr = 0.1 %}
{#- A cluster is unbound above a virial ratio of 1. This limit allows for the mass that a member list misses. #}
{%- set max_bound_virial_ratio = 5 %}
{#- The distance from the Sun to the Galactic centre in the potential of int_structure__orbits. #}
{%- set solar_radius_pc = 8000 %}

with clusters as (

    select * from {{ ref('int_search__named_clusters') }}

),

fits as (

    select * except (
        source_ids, star_masses_msun, are_off_sequence, binary_probabilities, stellar_classes, absolute_g_mags,
        intrinsic_bp_rp_mags, isochrone_g_mag, isochrone_bp_rp_mag, isochrone_absolute_g_mag,
        isochrone_intrinsic_bp_rp_mag, isochrone_mass_msun, isochrone_phase, posterior_draws
    )
    from {{ ref('int_populations__fits') }}

),

structures as (

    select * except (
        king_amplitude_per_deg2, background_per_deg2, footprint_entries_deg, footprint_exits_deg, boundary_source_ids
    )
    from {{ ref('int_structure__fits') }}

),

straggler_counts as (

    select /*+ broadcast(stars) */
        cluster_id,
        count(*) as n_blue_stragglers
    from {{ ref('int_search__members') }}
    inner join {{ ref('int_structure__star_properties') }} as stars using (cluster_id, source_id)
    where {{ is_member() }} and stars.stellar_class = 'blue straggler'
    group by cluster_id

),

clusters_with_fits as (

    select /*+ broadcast(fits, structures, straggler_counts, orbits, associations) */
        clusters.* except (distance_pc, distance_error_pc, dispersion_mas_yr),
        associations.parent_id,
        fits.* except (cluster_id),
        if(fits.log_age is null, null, coalesce(straggler_counts.n_blue_stragglers, 0)) as n_blue_stragglers,
        structures.* except (cluster_id),
        orbits.* except (cluster_id),
        clusters.distance_pc as parallax_distance_pc,
        {{ compute_best_distance_pc('clusters', 'fits') }} as distance_pc,
        {{ compute_best_distance_error_pc('clusters', 'fits') }} as distance_error_pc
    from clusters
    left join fits on clusters.cluster_id = fits.cluster_id
    left join structures on clusters.cluster_id = structures.cluster_id
    left join straggler_counts on clusters.cluster_id = straggler_counts.cluster_id
    left join {{ ref('int_structure__orbits') }} as orbits on clusters.cluster_id = orbits.cluster_id
    left join {{ ref('int_search__associations') }} as associations on clusters.cluster_id = associations.cluster_id

),

clusters_in_physical_units as (

    select
        * except (
            {% for suffix in ('', '_low', '_high') -%}
                core_radius{{ suffix }}_deg, tidal_radius{{ suffix }}_deg, dispersion{{ suffix }}_mas_yr
                {{- ',' if not loop.last }}
            {% endfor %}
        ),
        radians(half_radius_deg) * distance_pc as half_radius_pc,
        radians(radius_deg) * distance_pc as radius_pc,
        core_radius_deg,
        {{ select_physical_interval('core_radius', '_pc', 'core_radius{}_deg', 'radians(distance_pc)') }},
        tidal_radius_deg,
        {{ select_physical_interval('tidal_radius', '_pc', 'tidal_radius{}_deg', 'radians(distance_pc)') }},
        {{ select_physical_interval(
            'velocity_dispersion', '_km_s', 'dispersion{}_mas_yr', compute_transverse_velocity(1, 'distance_pc')
        ) }},
        -- This is the virial ratio, kinetic over potential energy, of a dispersion of 1 km/s.
        {{ virial_factor }}d / 2 * radians(half_radius_deg) * distance_pc / ({{ gravity }}d * mass_msun)
            as unit_virial_ratio,
        log_age >= {{ globular_log_age }}
        and (metallicity_dex < {{ globular_metallicity_dex }} or mass_msun > {{ globular_mass_msun }})
        or log_age >= {{ massive_log_age }} and mass_msun > {{ massive_mass_msun }}
        or log_age >= {{ halo_log_age }} and {{ compute_peculiar_speed_km_s(solar_radius_pc) }} > {{ halo_speed_km_s }}
            as is_globular
    from clusters_with_fits

),

clusters_with_dynamics as (

    select
        * except (unit_virial_ratio),
        if(velocity_dispersion_km_s is null, null, (velocity_dispersion_high_km_s - velocity_dispersion_low_km_s) / 2)
            as velocity_dispersion_error_km_s,
        unit_virial_ratio * pow(velocity_dispersion_km_s, 2) as virial_ratio,
        -- The relative errors of the squared dispersion, the mass and the half radius are added in quadrature.
        {% for suffix, opposite, sign in (('_low', '_high', '-'), ('_high', '_low', '')) -%}
            unit_virial_ratio * pow(velocity_dispersion_km_s, 2) * exp({{ sign }}sqrt(
                pow(2 * ln(velocity_dispersion{{ suffix }}_km_s / velocity_dispersion_km_s), 2)
                + pow(ln(mass{{ opposite }}_msun / mass_msun), 2) + 1 / n_members
            )) as virial_ratio{{ suffix }},
        {% endfor %}
        -- Spitzer (1987, eq. 2-63). The half-mass radius is 4/3 of the projected one.
        0.138 * {{ myr_per_pc_km_s }}d * sqrt(mass_msun * pow(4 / 3 * half_radius_pc, 3) / {{ gravity }}d)
        / (mean_stellar_mass_msun * ln(0.4 * mass_msun / mean_stellar_mass_msun)) as relaxation_time_myr,
        -- Crowding hides much of a globular cluster's mass, so its virial ratio is not tested.
        jacobi_mass_msun >= {{ min_bound_mass_msun }} and (
            is_globular or unit_virial_ratio * mass_msun / mass_high_msun * (
                pow(coalesce(velocity_dispersion_low_km_s, 0), 2) - pow({{ binary_dispersion_km_s }}, 2)
                - pow({{ compute_transverse_velocity(field_dispersion_mas_yr, 'distance_pc') }}, 2)
            ) <= {{ max_bound_virial_ratio }}
        ) as is_bound
    from clusters_in_physical_units

),

classified_clusters as (

    select
        cluster_id,
        name,
        {{ classify_cluster('n_members', 'half_radius_pc', 'half_radius_deg') }} as cluster_class,
        case
            when not is_bound then 'moving group'
            when is_globular then 'globular cluster'
            when is_bound then 'open cluster'
        end as object_type,
        concat_ws(
            ',',
            nullif(flags, ''),
            flag,
            if(is_suspect_fit, 'suspect_fit', null),
            if(sequence_probability < {{ min_sequence_probability }}, 'suspect_sequence', null)
        ) as flags,
        catalogue_name,
        other_names,
        is_new,
        parent_id,
        * except (
            cluster_id, name, flags, flag, is_suspect_fit, catalogue_name, other_names, is_new, parent_id, is_globular
        )
    from clusters_with_dynamics

),

clusters_with_phase_space as (

    {{ add_galactic_phase_space('classified_clusters', centre_error_deg='centre_error_deg') }}

)

select
    *,
    hypot(galactic_x_pc - {{ solar_radius_pc }}, hypot(galactic_y_pc, galactic_z_pc)) / 1000
        as galactocentric_radius_kpc
from clusters_with_phase_space

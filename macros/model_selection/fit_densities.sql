{#-
Compute each fit's between-group density, the second term of S_Dbw (Halkidi & Vazirgiannis 2001).

For each pair of groups, the number of their rows within a radius of the midpoint of their centres is divided by the
larger of the numbers within that radius of either centre. The radius is the square root of the sum of the norms of the
groups' variance vectors, divided by k. The result is the mean over the pairs.

Parameters:
    samples: A relation with the result of `draw_stratified_sample`.
    moments: A relation with the result of `compute_group_moments`.

Returns:
    A query with fit_id and density_between.
-#}
{% macro compute_fit_densities(samples, moments) -%}
with group_centres as (

    select
        fit_id,
        cluster_id,
        means,
        sqrt(sum({{ compute_vector_norm('variances') }}) over fit_window) / count(*) over fit_window as radius
    from {{ moments }}
    where is_judged
    window fit_window as (partition by fit_id)

),

group_pairs as (

    select
        fit_id,
        a.cluster_id,
        least(a.cluster_id, b.cluster_id) as low_id,
        greatest(a.cluster_id, b.cluster_id) as high_id,
        a.radius,
        if(a.cluster_id < b.cluster_id, a.means, b.means) as low_centre,
        if(a.cluster_id < b.cluster_id, b.means, a.means) as high_centre,
        zip_with(a.means, b.means, (u, v) -> (u + v) / 2) as midpoint
    from group_centres as a
    inner join group_centres as b using (fit_id)
    where a.cluster_id != b.cluster_id

),

pair_densities as (

    select
        fit_id
        {%- for location in ['midpoint', 'low_centre', 'high_centre'] %},
        sum(if({{ compute_vector_distance('x', location) }} <= radius, n_points / n_sampled, 0))
            as density_at_{{ location }}
        {%- endfor %}
    from (select fit_id, inline(sample) from {{ samples }})
    inner join group_pairs using (fit_id, cluster_id)
    group by fit_id, low_id, high_id

)

select
    fit_id,
    avg(coalesce(try_divide(density_at_midpoint, greatest(density_at_low_centre, density_at_high_centre)), 0))
        as density_between
from pair_densities
group by fit_id
{%- endmacro %}

{#-
Aggregate the distances between each fit's pairs of rows, within and between groups.

Parameters:
    samples: A relation with the result of `draw_stratified_sample`.

Returns:
    A query with one row per fit: the weighted pair counts and distance sums, and the extreme distances.
-#}
{% macro compute_pair_distance_sums(samples) -%}
select
    fit_id,
    sum(weight) filter (where is_within) as within_pairs,
    sum(weight) filter (where not is_within) as between_pairs,
    sum(weight * distance) filter (where is_within) as within_distance,
    sum(weight * distance) filter (where not is_within) as between_distance,
    sum(weight * distance * distance) as squared_distance,
    max(distance) filter (where is_within) as max_within_distance,
    min(distance) filter (where not is_within) as min_between_distance
from ({{ generate_sample_pairs(samples) }})
where i < j
group by fit_id
{%- endmacro %}

{#-
Compute the sums for the C-index and Gamma, which depend on the order of each fit's pairwise distances.

Let N_w be the weight of the within-group pairs. A distance contributes to the sum of the N_w shortest distances with
its own weight, capped at N_w minus the weight of all shorter distances. The sum of the N_w longest is analogous.

Parameters:
    samples: A relation with the result of `draw_stratified_sample`.

Returns:
    A query with one row per fit: the concordant and discordant counts, and the observed, minimum and maximum sums.
-#}
{% macro compute_pair_order_sums(samples) -%}
with distance_counts as (

    select
        fit_id,
        distance,
        sum(if(is_within, weight, 0)) as n_within,
        sum(if(is_within, 0, weight)) as n_between
    from ({{ generate_sample_pairs(samples) }})
    where i < j
    group by fit_id, distance

),

cumulative_counts as (

    select
        *,
        n_within + n_between as n_pairs,
        sum(n_within) over fit_window as total_within,
        (sum(n_within) over cumulative_window) - n_within as n_shorter_within,
        (sum(n_within + n_between) over cumulative_window) - n_pairs as n_shorter,
        (sum(n_within + n_between) over fit_window) - n_shorter - n_pairs as n_longer
    from distance_counts
    window
        fit_window as (partition by fit_id),
        cumulative_window as (partition by fit_id order by distance rows unbounded preceding)

)

select
    fit_id,
    sum(n_between * n_shorter_within) as concordant,
    sum(n_between * (total_within - n_shorter_within - n_within)) as discordant,
    sum(distance * n_within) as observed_distance_sum,
    sum(distance * greatest(0, least(n_pairs, total_within - n_shorter))) as min_distance_sum,
    sum(distance * greatest(0, least(n_pairs, total_within - n_longer))) as max_distance_sum
from cumulative_counts
group by fit_id
{%- endmacro %}

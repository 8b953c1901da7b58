{#-
Summarise each group of each scope's selected fit from its moments.

Parameters:
    moments: A relation with the result of `compute_group_moments`.
    best_k: A relation with the result of `select_best_k`.

Returns:
    A query with scope_id, cluster_id, algorithm, n_members, share, rms_radius (in scaled units) and dispersion.
-#}
{% macro summarise_clusters(moments, best_k) -%}
with selected_moments as (

    select /*+ broadcast(best_fits) */
        moments.scope_id,
        best_fits.algorithm,
        if(best_fits.verdict = 'no_structure', 0, moments.cluster_id) as cluster_id,
        best_fits.verdict = 'no_structure' or moments.is_judged as is_member,
        moments.n_points,
        moments.means,
        moments.variances
    from {{ moments }} as moments
    inner join {{ best_k }} as best_fits on moments.fit_id = best_fits.fit_id and best_fits.is_chosen

),

cluster_moments as (

    {{ pool_moments('selected_moments', 'scope_id, algorithm, cluster_id, is_member') }}

),

cluster_radii as (

    select
        *,
        sqrt({{ sum_array('variances') }}) as rms_radius,
        sqrt(
            sum(share * ({{ sum_array('variances') }} + pow({{ compute_vector_norm('offsets') }}, 2)))
            over (partition by scope_id)
        ) as scope_radius
    from ({{ centre_moments('cluster_moments', 'scope_id') }})

)

select
    scope_id,
    int(cluster_id) as cluster_id,
    algorithm,
    n_points as n_members,
    share,
    rms_radius,
    coalesce(try_divide(rms_radius, scope_radius), 1) as dispersion
from cluster_radii
where is_member
{%- endmacro %}

{#-
Convert feature names to unique column names that are valid in Delta and SQL.

A name is converted to lower case, and each character that is not alphanumeric to an underscore. A duplicate gets the
suffix __N, where N is the feature's position from 1.

Parameters:
    prefix: The prefix of every column name.
    features: The features' names.

Returns:
    A list with one column name per feature.
-#}
{% macro make_feature_aliases(prefix, features) %}
    {% set aliases = [] %}
    {% for feature in features %}
        {% set characters = [] %}
        {% for character in feature | lower %}
            {% do characters.append(character if character.isalnum() else '_') %}
        {% endfor %}
        {% set alias = prefix ~ characters | join %}
        {% do aliases.append(alias ~ '__' ~ loop.index if alias in aliases else alias) %}
    {% endfor %}
    {{ return(aliases) }}
{% endmacro %}

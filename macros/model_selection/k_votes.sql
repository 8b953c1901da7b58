{#-
Return the SQL expression for the points that one index awards to a fit.

Parameters:
    vote: 'borda' awards one point per lower rank. 'podium' awards 10 down to 1 to the first ten ranks, plus 5, 3 and 1
        to the first three. 'tally' awards one point to the first rank.
    rank: The SQL expression for the fit's rank, from 1.
    n_ranked: The SQL expression for the number of ranked fits.
-#}
{% macro compute_vote_points(vote, rank, n_ranked) -%}
{{ {
    'borda': n_ranked ~ ' - ' ~ rank,
    'podium': 'greatest(11 - ' ~ rank ~ ', 0) + greatest(7 - 2 * ' ~ rank ~ ', 0)',
    'tally': 'int(' ~ rank ~ ' = 1)',
}[vote] }}
{%- endmacro %}

{#-
Score each candidate fit by the method that the setting `vote` names.

`score` is the vote among the fits of one algorithm, and `scope_score` is the vote among the fits of all algorithms.
Under the default vote both are the index `separation`, which is comparable across algorithms.

Parameters:
    indices: A relation with the result of `compute_validity_indices`.

Returns:
    A query with scope_id, fit_id, algorithm, k, score, scope_score and rank.
-#}
{% macro compute_k_votes(indices) -%}
with index_points as (

    select
        *,
        {%- if var('vote') == 'separation' %}
        if(index_name = 'separation', value, null) as points,
        points as scope_points
        {%- else %}
        index_name in ('{{ get_configured_indices() | join("', '") }}') as is_voter,
        {%- for prefix, keys in [('', 'scope_id, algorithm'), ('scope_', 'scope_id')] %}
        if(is_voter and rank is not null, {{ compute_vote_points(
            var('vote'), prefix ~ 'rank', 'count(rank) over (partition by ' ~ keys ~ ', index_name)'
        ) }}, 0) as {{ prefix }}points{{ ',' if not loop.last }}
        {%- endfor %}
        {%- endif %}
    from (select /*+ repartition(scope_id) */ * from {{ indices }} where is_candidate)

),

fit_scores as (

    select
        scope_id,
        fit_id,
        algorithm,
        k,
        {{ round_to_significant_digits('double(sum(points))') }} as score,
        {{ round_to_significant_digits('double(sum(scope_points))') }} as scope_score
    from index_points
    group by scope_id, fit_id, algorithm, k

)

select *, {{ rank_descending('score', 'scope_id, algorithm') }} as rank
from fit_scores
{%- endmacro %}

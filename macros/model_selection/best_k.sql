{#-
Select each algorithm's best fit, give it a verdict, and mark the fit that is selected for each scope.

docs/choosing-k.md defines the verdicts.

Parameters:
    fits: A relation with one row per fit.
    votes: A relation with the result of `compute_k_votes`.
    indices: A relation with the result of `compute_validity_indices`.
    imposed_k: The required number of groups, if any. An algorithm that has a fit with that many groups reports it.

Returns:
    A query with one row per scope and algorithm, and the columns of the mart `best_k`.
-#}
{% macro select_best_k(fits, votes, indices, imposed_k=none) -%}
{%- set is_separation_vote = var('vote') == 'separation' -%}
{#- The default vote scores in nats. The thesis's votes score in whole points, so only a tie is ambiguous. -#}
{%- set decisive_margin = adapter.get_threshold('DECISIVE_SCORE_MARGIN') if is_separation_vote else 1 -%}
{%- set min_structure_score = adapter.get_threshold('MIN_STRUCTURE_SCORE') -%}
{#- About one uniform dataset in thirty exceeds MIN_STRUCTURE_SCORE, so a clear verdict requires a multiple of it. -#}
{%- set min_clear_score = 3 * min_structure_score -%}
{#- A star field is not Gaussian, so it may be split into near and far stars with no density dip between them. -#}
{%- set max_doubtful_valleys = 'int(best_fit.k > 2)' if uses_feature_sets() else 0 -%}
{#- This gain per row, in nats, is far above the gain from partitioning unclustered data. -#}
{%- set min_structured_gain = 0.15 -%}
{#- A range that starts at 3 also fits its neighbour k = 2. A range that starts later omits some small k. -#}
{%- set skips_small_k = 'not finds_own_k and first_k > 3' -%}
{%- set index_names = ['separation', 'gaussian_gain', 'valley_ratio', 'doubtful_valleys', 'trace_w'] -%}
with fit_measures as (

    select
        {%- for name in index_names %}
        max(value) filter (where index_name = '{{ name }}') as {{ name }},
        {%- endfor %}
        fit_id
    from {{ indices }}
    group by fit_id

),

scored_fits as (

    select /*+ repartition(scope_id) */ *
    from (select scope_id, fit_id, algorithm, k, k_found, is_candidate, finds_own_k from {{ fits }})
    left join (select fit_id, score, scope_score from {{ votes }}) using (fit_id)
    left join fit_measures using (fit_id)

),

-- Rank each algorithm's fits by descending score. A fit with an empty group is excluded, because it is equivalent to a
-- fit with a smaller k. If every fit is excluded, the fit with one group ranks first.
algorithm_rankings as (

    select
        scope_id,
        algorithm,
        bool_or(finds_own_k) as finds_own_k,
        sort_array(collect_list(named_struct(
            'is_excluded', not is_candidate or k_found < k or score is null,
            'negated_score', -score, 'k', k, 'fit_id', fit_id,
            'scope_score', scope_score, 'valley_ratio', valley_ratio, 'doubtful_valleys', doubtful_valleys,
            'trace_w', trace_w, 'is_imposed', k = {{ imposed_k or 0 }} and k_found = k
        ))) as ranking,
        min(k) filter (where is_candidate) as first_k,
        max(k) filter (where is_candidate) as last_k,
        max(separation) filter (where k < {{ var('k_min') }} and not is_candidate) as score_below_range,
        max(separation) filter (where k > {{ var('k_max') }} and not is_candidate and k_found = k) as score_above_range,
        max(gaussian_gain) filter (where k <= {{ var('k_min') }}) as gain_up_to_k_min,
        max(k) > {{ var('k_max') }} as has_fit_above_range
    from scored_fits
    group by scope_id, algorithm

),

best_fits as (

    select
        *,
        ranking[0] as best_fit,
        if(ranking[0].is_excluded, null, -ranking[0].negated_score) as score,
        get(filter(ranking, entry -> not entry.is_excluded), 1) as runner_up,
        filter(
            flatten(collect_list(ranking) over (partition by scope_id)), entry -> not entry.is_excluded
        ) as scope_fits
    from algorithm_rankings

),

verdicts as (

    select
        *,
        score - array_max(
            transform(scope_fits, entry -> if(entry.k = best_fit.k, 0, greatest(-entry.negated_score, 0)))
        ) as margin_over_other_ks,
        case
            {%- if is_separation_vote %}
            when not finds_own_k
                and greatest(score_below_range, score_above_range) >= greatest(score, {{ min_structure_score }})
                then 'edge_of_range'
            -- No k in the range has structure, but the smallest fits gain far more than on unclustered data, so the
            -- true k may be below the range.
            when coalesce(score, 0) < {{ min_structure_score }} and {{ skips_small_k }}
                and gain_up_to_k_min > {{ min_structured_gain }}
                then 'edge_of_range'
            when coalesce(score, 0) < {{ min_structure_score }} then 'no_structure'
            -- The best fit splits a unimodal group, so the true k may be a smaller one that the range omits.
            when {{ skips_small_k }} and best_fit.valley_ratio > {{ adapter.get_threshold('NO_DIP_RATIO') }}
                then 'edge_of_range'
            {%- else %}
            when score is null or best_fit.k < 2 then 'no_structure'
            when best_fit.k = first_k and first_k > 2 and first_k < last_k then 'edge_of_range'
            {%- endif %}
            when best_fit.k = last_k and first_k < last_k and has_fit_above_range then 'edge_of_range'
            when runner_up.negated_score - best_fit.negated_score < {{ decisive_margin }} then 'ambiguous'
            {%- if is_separation_vote %}
            when margin_over_other_ks < {{ decisive_margin }} then 'ambiguous'
            when not finds_own_k and score < {{ min_clear_score }} then 'ambiguous'
            -- An algorithm that finds its own k may return rings, which have no density dip along a straight axis.
            when not finds_own_k and best_fit.doubtful_valleys > {{ max_doubtful_valleys }} then 'ambiguous'
            {%- endif %}
            else 'clear'
        end as verdict,
        verdict != 'no_structure' as has_structure,
        get(filter(ranking, entry -> entry.is_imposed), 0) as imposed_fit
    from best_fits

),

-- The vote agrees with the imposed k if the scope's best fit has that k and no fit next to the range scores higher.
vote_winners as (

    select
        *,
        row_number() over best_first = 1 as is_vote_winner,
        first(best_fit.k = {{ imposed_k or 0 }} and verdict in ('clear', 'ambiguous')) over best_first as vote_agrees
    from verdicts
    window best_first as (
        partition by scope_id
        order by has_structure desc, best_fit.is_excluded, best_fit.scope_score desc, best_fit.k, best_fit.fit_id
    )

),

reported_fits as (

    select
        *,
        imposed_fit is not null and not (vote_agrees and has_structure and best_fit.k = imposed_fit.k) as is_overridden,
        if(is_overridden, imposed_fit, best_fit) as reported_fit,
        if(reported_fit.k = best_fit.k, runner_up, best_fit) as competing_fit
    from vote_winners

)

select
    scope_id,
    algorithm,
    if(has_structure or is_overridden, reported_fit.k, 1) as k,
    if(is_overridden, 'imposed', verdict) as verdict,
    {%- if imposed_k %}
    -- Scores of fits without structure are uninformative, so the smallest within-group sum of squares decides among
    -- them.
    if(
        bool_or(imposed_fit is not null) over (partition by scope_id),
        row_number() over (
            partition by scope_id
            order by
                imposed_fit is null, not (vote_agrees and is_vote_winner),
                {{ 'if(imposed_fit.scope_score >= ' ~ min_structure_score ~ ', imposed_fit.scope_score, 0)'
                    if is_separation_vote else 'imposed_fit.scope_score' }} desc,
                imposed_fit.trace_w, imposed_fit.fit_id
        ) = 1,
        raise_error('No fit has the required k={{ imposed_k }} groups; lower k, or add kmeans to algorithms.')
    ) as is_chosen,
    {%- else %}
    is_vote_winner as is_chosen,
    {%- endif %}
    if(reported_fit.is_excluded, null, -reported_fit.negated_score) as score,
    if(has_structure, competing_fit.k, null) as runner_up_k,
    if(has_structure, -competing_fit.negated_score, null) as runner_up_score,
    reported_fit.fit_id,
    reported_fit.k as fit_k
from reported_fits
{%- endmacro %}

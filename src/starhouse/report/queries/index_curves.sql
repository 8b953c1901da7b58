{#- Each validity index and the vote's score against k, for the first max_scopes first-level scopes. -#}
{% set plotted_scope_ids %}
    select scopes.scope_id from {{ ref('scopes') }} as scopes
    where scopes.level = 1
    order by scopes.scope_id
    limit {{ max_scopes }}
{% endset -%}

select
    indices.scope_id,
    indices.algorithm,
    indices.k,
    indices.index_name,
    indices.value,
    indices.rank
from {{ ref('validity_indices') }} as indices
where
    indices.scope_id in ({{ plotted_scope_ids }})
    and (indices.is_candidate or indices.k = 1 and indices.index_name = '{{ elbow_index }}')

union all

select
    indices.scope_id,
    indices.algorithm,
    indices.k,
    '{{ out_of_range_name }}' as index_name,
    indices.value,
    null as rank
from {{ ref('validity_indices') }} as indices
where
    indices.scope_id in ({{ plotted_scope_ids }})
    and not indices.is_candidate
    and indices.k > 1
    and indices.index_name = 'separation'
    and {{ include_out_of_range | lower }}

union all

select
    votes.scope_id,
    votes.algorithm,
    votes.k,
    'vote' as index_name,
    votes.score as value,
    votes.rank
from {{ ref('k_votes') }} as votes
where votes.scope_id in ({{ plotted_scope_ids }})

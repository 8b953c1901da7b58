select
    *,  -- noqa: RF02
    concat(scope_id, ': ', scopes.feature_set, ' features, ', scopes.scaling, ' scaling') as scope
from {{ ref('best_k') }} as best_k
inner join {{ ref('scopes') }} as scopes using (scope_id)
where scopes.level = 1
order by scope_id asc, best_k.is_chosen desc, best_k.algorithm asc
limit {{ max_rows }}
